package attacks

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/option"
)

// The values of Settings.Loss and Settings.TargetClass.
const (
	crossEntropyLoss, marginLoss, klLoss = "ce", "margin", "kl"
	randomTarget, leastLikelyTarget      = "random", "least-likely"
)

// mostSteps and mostDraws are the counts past which a setting can only be a mistake.
const mostSteps, mostDraws = 1_000_000, 10_000

// MostQueries is the largest budget that a query attack takes.
const MostQueries = mostSteps

// Resolve checks the settings, and returns them with canonical names and the
// defaults filled in, so that equal attacks have equal settings.
func (c Settings) Resolve() (Settings, error) {
	named, err := lookUp(c.Name)
	if err != nil {
		return c, err
	}
	given := c
	c.Name = strings.Join(namesOf(named), "+")
	c.Exhaustive = c.Exhaustive && c.Takes("exhaustive")
	if err := c.fillDefaults(named); err != nil {
		return c, err
	}
	if c.Restarts == 1 {
		c.Restarts = 0
	}
	c.RandomStart = c.RandomStart || c.Restarts > 1 && c.Takes("random_start")
	if err := cmp.Or(c.resolveBall(named), c.resolveLoss(), c.resolveTarget()); err != nil {
		return c, err
	}
	if min(c.Steps, c.Restarts) < 0 || max(c.Steps, c.Restarts) > mostSteps {
		return c, fault.Newf("steps and restarts must each be from 1 to %d", mostSteps)
	}
	if min(c.EOT, c.Queries) < 0 || c.EOT > mostDraws || c.Queries > MostQueries {
		return c, fault.Newf("`eot` must be from 1 to %d, and `queries` from 1 to %d", mostDraws, MostQueries)
	}
	if c.Queries > 0 && given.Steps > 0 {
		return c, fault.Newf("`queries` and `steps` both limit %s; give one", c.Name)
	} else if c.Queries > 0 {
		c.Steps = 0
	}
	if c.EOT == DefaultEOT {
		c.EOT = 0
	}
	for _, d := range withIncluded(named) {
		if d.Check == nil {
			continue
		} else if err := d.Check(c); err != nil {
			return c, fault.Newf("%w", err)
		}
	}
	if c.Gradients == 0 {
		return c, nil
	}
	if err := c.spend(named, given); err != nil {
		return c, err
	}
	return c.Resolve()
}

// fillDefaults lets the last of several definitions decide. It also refuses a setting that none of the definitions takes.
func (c *Settings) fillDefaults(named []Definition) error {
	for field, value := range reflect.ValueOf(c).Elem().Fields() {
		if key := keyOf(field); !value.IsZero() && key != "name" && key != "options" && !c.Takes(key) {
			return c.unused(key)
		}
		for _, d := range slices.Backward(named) {
			if usual := reflect.ValueOf(d.Defaults).FieldByIndex(field.Index); value.IsZero() && usual.Kind() == reflect.Pointer && !usual.IsNil() {
				value.Set(reflect.New(usual.Type().Elem())) // The definition's own value is not the caller's to change.
				value.Elem().Set(usual.Elem())
			} else if value.IsZero() {
				value.Set(usual)
			}
		}
	}
	var specs []option.Spec
	for _, d := range named {
		specs = append(specs, d.Options...)
	}
	options, unknown, err := c.Options.Resolve(specs...)
	if c.Options = options; len(unknown) > 0 {
		return c.unused(unknown[0])
	}
	return err
}

// unused refuses a setting, and names the attacks that take it.
func (c Settings) unused(key string) error {
	setting := strings.ReplaceAll(key, "_", " ")
	if c.IsNone() {
		return fault.Newf("%s is set, but no attack is named; name one, such as pgd", setting)
	}
	var takers []string
	for _, name := range Names() {
		if (Settings{Name: name}).Takes(key) {
			takers = append(takers, name)
		}
	}
	if takers == nil {
		return fault.Newf("no attack has the setting %s", key)
	}
	return fault.Newf("the attack %s has no use for %s, which is a setting of %s", c.Name, setting, strings.Join(takers, ", "))
}

func (c *Settings) resolveBall(named []Definition) error {
	if !c.Takes("eps") {
		return nil
	}
	if err := c.Norm.UnmarshalText([]byte(cmp.Or(c.Norm, L2))); err != nil {
		return err
	}
	if c.Norm == L1 && !named[0].l1 {
		return fault.Newf("the attack %s has no form in the norm l1; take fgm or pgd, or the norm l2 or linf", c.Name)
	}
	if c.Eps == nil {
		return fault.Newf("the attack %s needs eps, such as 0.5, 8/255 or 5%%", c.Name)
	}
	return cmp.Or(c.checkSize("eps", c.Eps), c.checkSize("step size", c.StepSize))
}

func (c Settings) checkSize(what string, size *Size) error {
	switch {
	case size == nil:
		return nil
	case c.Norm == Linf && size.Percent:
		return fault.Newf("%s %v is a share of the images' L2 norm; with linf, give it in pixel units, such as 8/255", what, size)
	case c.Norm == L1 && size.Percent:
		return fault.Newf("%s %v is a share of the images' L2 norm; with l1, give it in pixel units, such as 12", what, size)
	case c.Norm == Linf && size.Value > 1:
		return fault.Newf("%s %v is more than the whole pixel range, 0 to 1; did you mean %[2]v/255?", what, size)
	case size.Value > 1e6:
		return fault.Newf("%s %v is far more than the distance between any two images", what, size)
	}
	return fault.In(what, size.check())
}

func (c *Settings) resolveLoss() (err error) {
	c.Loss, err = names.Find("loss", cmp.Or(c.Loss, crossEntropyLoss), []string{crossEntropyLoss, marginLoss, klLoss})
	if c.Loss == crossEntropyLoss {
		c.Loss = ""
	}
	return err
}

func (c *Settings) resolveTarget() error {
	if c.TargetClass == "" {
		return nil
	}
	if c.Loss == klLoss {
		return fault.Newf("the loss kl moves away from the clean prediction, and cannot aim at a target; use ce or margin")
	}
	if class, err := strconv.ParseUint(strings.TrimSpace(c.TargetClass), 10, 31); err == nil {
		c.TargetClass = strconv.FormatUint(class, 10)
		return nil
	}
	target, err := names.Find("target", c.TargetClass, []string{randomTarget, leastLikelyTarget, DataTarget})
	if err != nil {
		return fault.Newf("the target %q is not a class's number, random, least-likely or data", c.TargetClass)
	}
	c.TargetClass = target
	return nil
}

func inRange(v, low, high float64) bool { return v >= low && v <= high }
