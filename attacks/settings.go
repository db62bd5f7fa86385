package attacks

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// none is the name of no attack.
const none = "none"

// Settings names a built-in attack and adjusts it. The zero value is no attack,
// and a zero field takes the default in its comment. A setting that the attack
// has no use for is refused.
type Settings struct {
	Name     string `json:"name" read:"short"` // one of [Names], or transfer parts joined as in "mi+di+ti"
	Norm     Norm   `json:"norm,omitempty"`    // L2
	Eps      *Size  `json:"eps,omitempty"`
	Steps    int    `json:"steps,omitempty" read:"positive"`    // the attack's usual number; square's queries; spatial's angles
	Restarts int    `json:"restarts,omitempty" read:"positive"` // runs in all: 1

	// Exhaustive asks for the least margin over every iterate, with no early
	// exit. Any attack takes it, and it resolves to false where that is so anyway.
	Exhaustive bool `json:"exhaustive,omitempty"`

	// Of fgm, pgd and the transfer parts.
	StepSize    *Size  `json:"step_size,omitempty"` // 1.5ε/Steps, and ε for fgm
	RandomStart bool   `json:"random_start,omitempty"`
	Loss        string `json:"loss,omitempty"`         // "ce", which resolves to ""; or "margin", or "kl" from the clean prediction
	TargetClass string `json:"target_class,omitempty"` // any wrong class; or a class's number, "random" or "least-likely"

	Momentum  float64 `json:"momentum,omitempty" read:"positive"`  // mi, ni, vmi: 1
	Neighbors int     `json:"neighbors,omitempty" read:"positive"` // vmi: 20
	Diversity float64 `json:"diversity,omitempty" read:"positive"` // di: resizes with probability 0.5
	Kernel    int     `json:"kernel,omitempty" read:"positive"`    // ti: a side of 5
	Scales    int     `json:"scales,omitempty" read:"positive"`    // si: 5

	Degrees *float64 `json:"degrees,omitempty" read:"natural"` // spatial: up to 30 each way
	Shift   *float64 `json:"shift,omitempty" read:"natural"`   // spatial: up to 3 pixels each way
	Lambda  float64  `json:"lambda,omitempty" read:"positive"` // lambda: λ, which has no default
}

// IsNone reports whether the settings ask for no attack.
func (c Settings) IsNone() bool { return c.Name == "" || names.Fold(c.Name) == none }

// Validate reports what [Settings.Resolve] would refuse.
func (c Settings) Validate() error {
	_, err := c.Resolve()
	return err
}

// Build returns the attack, or nil for no attack.
func (c Settings) Build(units Units) (Attack, error) {
	c, err := c.Resolve()
	switch {
	case err != nil || c.IsNone():
		return nil, err
	case c.Name == "spatial":
		return spatial{degrees: *c.Degrees, shift: *c.Shift, angles: c.Steps}, nil
	case c.Name == "lambda":
		if len(units.Std) == 0 {
			units.Std = []float64{1}
		}
		return lambdaOptimal{lambda: c.Lambda, steps: c.Steps, std: units.Std}, nil
	}
	eps, err := c.Eps.Pixels(units)
	if err != nil {
		return nil, fault.In("eps", err)
	}
	if !c.Takes("step_size") {
		return newAuto(Ball{c.Norm, eps}, c), nil
	}
	if class, err := strconv.Atoi(c.TargetClass); err == nil && units.Classes > 0 && class >= units.Classes {
		return nil, fault.Newf("the target %d is not one of the model's classes, 0 to %d", class, units.Classes-1)
	}
	attack := pgd{Ball: Ball{c.Norm, eps}, settings: c, stepSize: 1.5 * eps / float64(c.Steps)}
	if c.StepSize != nil {
		attack.stepSize, err = c.StepSize.Pixels(units)
	} else if c.Name == "fgm" {
		attack.stepSize = eps
	}
	return attack, fault.In("step size", err)
}

// String describes resolved settings in a few words, such as "pgd linf 8/255".
func (c Settings) String() string {
	switch {
	case c.Lambda > 0:
		return c.Name + " " + number.Format(c.Lambda)
	case c.Degrees != nil && c.Shift != nil:
		return fmt.Sprintf("%s %s° %spx", c.Name, number.Format(*c.Degrees), number.Format(*c.Shift))
	case c.Eps == nil:
		return cmp.Or(c.Name, none)
	case c.TargetClass != "":
		return fmt.Sprintf("%s %s %v target %s", c.Name, c.Norm, c.Eps, c.TargetClass)
	}
	return fmt.Sprintf("%s %s %v", c.Name, c.Norm, c.Eps)
}
