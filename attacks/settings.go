package attacks

import (
	"cmp"
	"fmt"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// None is the name of no attack.
const None = "none"

// Settings names a built-in attack and adjusts it. The zero value is no attack.
// A setting that the attack has no use for is refused.
type Settings struct {
	Name        string `json:"name" read:"short"`
	Norm        Norm   `json:"norm,omitempty"` // "" means L2
	Eps         *Size  `json:"eps,omitempty"`
	Steps       int    `json:"steps,omitempty" read:"positive"` // 0 means the attack's usual number
	StepSize    *Size  `json:"step_size,omitempty"`             // nil means 1.5ε/Steps, and ε for FGM
	RandomStart bool   `json:"random_start,omitempty"`
}

// Names lists the built-in attacks.
func Names() []string { return []string{None, "fgm", "pgd"} }

// IsNone reports whether the settings ask for no attack.
func (c Settings) IsNone() bool { return c.Name == "" || names.Fold(c.Name) == None }

// Validate reports what [Settings.Resolve] would refuse.
func (c Settings) Validate() error {
	_, err := c.Resolve()
	return err
}

// Resolve checks the settings, and returns them with canonical names and the
// defaults filled in, so that equal attacks have equal settings.
func (c Settings) Resolve() (Settings, error) {
	name, err := names.Find("attack", cmp.Or(c.Name, None), Names())
	if err != nil {
		return c, err
	}
	if c.Name = name; name == None {
		if c != (Settings{Name: None}) {
			return c, fault.Newf("a norm, eps or steps are set, but no attack is named")
		}
		return c, nil
	}
	if err := c.Norm.UnmarshalText([]byte(cmp.Or(c.Norm, L2))); err != nil {
		return c, err
	}
	c.Steps = cmp.Or(c.Steps, map[string]int{"fgm": 1, "pgd": 15}[name])
	switch {
	case c.Eps == nil:
		return c, fault.Newf("the attack %s needs eps, such as 0.5, 8/255 or 5%%", name)
	case c.Steps < 1, name == "fgm" && c.Steps != 1:
		return c, fault.Newf("%s cannot take %d steps; fgm takes one, and pgd one or more", name, c.Steps)
	}
	return c, cmp.Or(c.checkSize("eps", c.Eps), c.checkSize("step size", c.StepSize))
}

func (c Settings) checkSize(what string, size *Size) error {
	switch {
	case size == nil:
		return nil
	case c.Norm == Linf && size.Percent:
		return fault.Newf("%s %v is a share of the images' L2 norm; with linf, give it in pixel units, such as 8/255", what, size)
	case c.Norm == Linf && size.Value > 1:
		return fault.Newf("%s %v is more than the whole pixel range, 0 to 1; did you mean %[2]v/255?", what, size)
	}
	return fault.In(what, size.check())
}

// Build returns the attack, or nil for no attack.
func (c Settings) Build(units Units) (Attack, error) {
	c, err := c.Resolve()
	if err != nil || c.IsNone() {
		return nil, err
	}
	eps, err := c.Eps.Pixels(units)
	if err != nil {
		return nil, fault.In("eps", err)
	}
	attack := pgd{Ball: Ball{c.Norm, eps}, steps: c.Steps, stepSize: 1.5 * eps / float64(c.Steps), randomStart: c.RandomStart}
	if c.StepSize != nil {
		attack.stepSize, err = c.StepSize.Pixels(units)
	} else if c.Name == "fgm" {
		attack.stepSize = eps
	}
	return attack, fault.In("step size", err)
}

// String describes resolved settings in a few words, such as "pgd linf 8/255".
func (c Settings) String() string {
	if c.IsNone() {
		return None
	}
	return fmt.Sprintf("%s %s %v", c.Name, c.Norm, c.Eps)
}
