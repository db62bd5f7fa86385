package attacks

import (
	"cmp"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// The values of Settings.Loss and Settings.TargetClass.
const (
	crossEntropyLoss, marginLoss, klLoss = "ce", "margin", "kl"
	randomTarget, leastLikelyTarget      = "random", "least-likely"
)

// Limits past which a setting can only be a slip.
const mostSteps, widestKernel, mostScales, mostMomentum = 1_000_000, 99, 24, 2

// Resolve checks the settings, and returns them with canonical names and the
// defaults filled in, so that equal attacks have equal settings.
func (c Settings) Resolve() (Settings, error) {
	entries, err := lookUp(c.Name)
	if err != nil {
		return c, err
	}
	c.Name = strings.Join(namesOf(entries), "+")
	c.Exhaustive = c.Exhaustive && c.Takes("exhaustive")
	for field, value := range reflect.ValueOf(&c).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !value.IsZero() && key != "name" && !c.Takes(key) {
			return c, c.unused(key)
		}
		for _, e := range entries {
			if value.IsZero() {
				value.Set(reflect.ValueOf(e.defaults).FieldByIndex(field.Index))
			}
		}
	}
	if c.Name == "spatial" { // the catalog's own values are not the caller's to change
		c.Degrees, c.Shift = new(*c.Degrees), new(*c.Shift)
	}
	if c.Restarts == 1 {
		c.Restarts = 0
	}
	c.RandomStart = c.RandomStart || c.Restarts > 1 && c.Takes("random_start")
	if err := cmp.Or(c.resolveBall(), c.resolveLoss(), c.resolveTarget()); err != nil {
		return c, err
	}
	return c, c.check()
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
	return fault.Newf("the attack %s has no use for %s, which is a setting of %s", c.Name, setting, strings.Join(takers, ", "))
}

func (c *Settings) resolveBall() error {
	if !c.Takes("eps") {
		return nil
	}
	if err := c.Norm.UnmarshalText([]byte(cmp.Or(c.Norm, L2))); err != nil {
		return err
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
	if class, err := strconv.ParseUint(strings.TrimSpace(c.TargetClass), 10, 31); err == nil {
		c.TargetClass = strconv.FormatUint(class, 10)
		return nil
	}
	target, err := names.Find("target", c.TargetClass, []string{randomTarget, leastLikelyTarget})
	if err != nil {
		return fault.Newf("the target %q is not a class's number, random or least-likely", c.TargetClass)
	}
	c.TargetClass = target
	return nil
}

// check tests the ranges of resolved settings.
func (c Settings) check() error {
	within := func(v, low, high float64) bool { return v >= low && v <= high }
	switch {
	case c.Name == "fgm" && c.Steps != 1:
		return fault.Newf("fgm cannot take %d steps; it takes one, and pgd one or more", c.Steps)
	case min(c.Steps, c.Restarts, c.Neighbors) < 0, max(c.Steps, c.Restarts, c.Neighbors) > mostSteps:
		return fault.Newf("steps, restarts and neighbors must each be from 1 to %d", mostSteps)
	case c.Loss == klLoss && c.TargetClass != "":
		return fault.Newf("the loss kl moves away from the clean prediction, and cannot aim at a target; use ce or margin")
	case !within(c.Momentum, 0, mostMomentum):
		return fault.Newf("momentum %g is not above 0 and at most %d", c.Momentum, mostMomentum)
	case !within(c.Diversity, 0, 1):
		return fault.Newf("diversity %g is not a probability above 0 and at most 1", c.Diversity)
	case c.has("ti") && (c.Kernel < 3 || c.Kernel > widestKernel || c.Kernel%2 == 0):
		return fault.Newf("kernel %d is not an odd side from 3 to %d", c.Kernel, widestKernel)
	case c.Scales < 0 || c.Scales > mostScales:
		return fault.Newf("scales %d is not from 1 to %d", c.Scales, mostScales)
	case c.Name == "spatial" && !(within(*c.Degrees, 0, 180) && within(*c.Shift, 0, math.MaxInt16)):
		return fault.Newf("spatial turns by 0 to 180 degrees and shifts by 0 to %d pixels, not by %g and %g", math.MaxInt16, *c.Degrees, *c.Shift)
	case c.Name == "spatial" && c.Steps == 1 && *c.Degrees > 0:
		return fault.Newf("spatial needs two or more steps to turn by %g degrees; for shifts alone, set degrees to 0", *c.Degrees)
	case c.Name == "lambda" && !within(c.Lambda, 1e-12, math.MaxFloat32):
		return fault.Newf("the attack lambda needs a lambda above zero, such as 1; the smaller it is, the larger the perturbation")
	}
	return nil
}
