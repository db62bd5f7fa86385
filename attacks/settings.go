package attacks

import (
	"fmt"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/option"
)

// none is the name of no attack.
const none = "none"

// Settings names a registered attack and adjusts it. The zero value is no attack,
// and a zero field takes the default in its comment. A setting that the attack
// has no use for is refused.
type Settings struct {
	Name     string `json:"name" read:"short"` // one of [Names], transfer parts joined as in "mi+di+ti", or FILE.py:NAME
	Norm     Norm   `json:"norm,omitempty"`    // L2
	Eps      *Size  `json:"eps,omitempty"`
	Steps    int    `json:"steps,omitempty" read:"positive"`    // the attack's usual number; square's queries; spatial's angles
	Restarts int    `json:"restarts,omitempty" read:"positive"` // runs in all: 1

	// Gradients is a budget for each image. It resolves to 0, and to the copies or steps that use the most of it.
	Gradients int `json:"gradients,omitempty" read:"positive"`

	// Exhaustive asks for the least margin over every iterate, with no early
	// exit. Any attack takes it, and it resolves to false where that is so anyway.
	Exhaustive bool `json:"exhaustive,omitempty"`

	// Queries is the most images that a query attack shows the model, for each image: 5000 for square, and otherwise 10,000.
	Queries int `json:"queries,omitempty" read:"positive"`

	// EOT is the number of draws of a random model that each gradient or query is averaged over: 20. Any attack takes it.
	EOT int `json:"eot,omitempty" read:"positive"`

	// Of fgm, pgd and the transfer parts.
	StepSize    *Size  `json:"step_size,omitempty"` // 1.5ε/Steps for pgd, and ε for fgm
	RandomStart bool   `json:"random_start,omitempty"`
	Loss        string `json:"loss,omitempty"`         // "ce", which resolves to ""; or "margin", or "kl" from the clean prediction
	TargetClass string `json:"target_class,omitempty"` // any wrong class; or a class's number, "random" or "least-likely"

	Options option.Values `json:"options,omitzero" open:"attack"` // those that the attack declares itself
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
	if err != nil || c.IsNone() {
		return nil, err
	}
	named, _ := lookUp(c.Name) // Resolve has found it.
	setup := Setup{Settings: c, Units: units, Ball: Ball{Norm: c.Norm}}
	if c.Eps != nil {
		if setup.Ball.Eps, err = c.Eps.Pixels(units); err != nil {
			return nil, fault.In("eps", err)
		}
	}
	if setup.Step = reachOf(named) * setup.Ball.Eps / float64(max(c.Steps, 1)); c.StepSize != nil {
		if setup.Step, err = c.StepSize.Pixels(units); err != nil {
			return nil, fault.In("step size", err)
		}
	}
	if named[0].part != nil {
		return newPGD(setup, withIncluded(named)...)
	}
	attack, err := named[0].New(setup)
	if bounded, ok := attack.(Bounded); err == nil && c.Eps != nil && (!ok || bounded.Budget() != setup.Ball) {
		attack = budgeted{attack, setup.Ball}
	}
	return attack, err
}

// budgeted holds an attack to the budget that it was given.
type budgeted struct {
	Attack
	Ball
}

// String describes resolved settings in a few words, such as "pgd linf 8/255".
func (c Settings) String() string {
	switch named, _ := lookUp(c.Name); {
	case named != nil && named[0].budget != nil:
		return c.Name + " " + named[0].budget(c)
	case c.Eps == nil:
		return c.Label()
	case c.TargetClass != "":
		return fmt.Sprintf("%s %s %v target %s", c.Name, c.Norm, c.Eps, c.TargetClass)
	}
	return fmt.Sprintf("%s %s %v", c.Label(), c.Norm, c.Eps)
}

// flat are the options that stored settings have beside their object "options".
var flat = option.Flat{Object: "options", Keys: []string{"momentum", "neighbors", "diversity", "kernel", "scales", "degrees", "shift", "lambda"}}

// MarshalJSON writes the form that job IDs hash.
func (c Settings) MarshalJSON() ([]byte, error) {
	type plain Settings
	return flat.Marshal(plain(c))
}

// UnmarshalJSON reads that form.
func (c *Settings) UnmarshalJSON(text []byte) error {
	type plain Settings
	return flat.Unmarshal(text, (*plain)(c))
}
