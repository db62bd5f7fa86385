package train

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
)

// A Regulariser is a hook with one setting, its strength. Its name is a flag of advgap
// train, a key of a recipe and an axis of a study. A strength of 0 leaves it out.
type Regulariser struct {
	Name    string
	Usage   string  // for the help
	Version int     // part of the identity of each job that uses it; raise it when its results change
	Below   float64 // what the strength must stay under; 0 sets no limit

	// New returns the hook for one run. m is the model before training, which it must leave as it is.
	New func(strength float64, m *models.Model) Hook

	needsPlainLoss bool
	whole          bool // whether the strength is a count
}

var regularisers = registry.Registry[Regulariser]{Kind: "regulariser"}

func init() { yamlx.Open("recipe", func() []string { return option.Keys(Options()...) }) }

// RegisterRegulariser adds a regulariser. Call it as the program starts; it panics if the name is taken.
func RegisterRegulariser(r Regulariser) {
	claim(r.spec())
	regularisers.Add(r.Name, r)
}

func (r Regulariser) spec() option.Spec {
	return option.Spec{Key: r.Name, Usage: r.Usage, Default: 0.0}
}

// claim panics unless an option can be a new key of a recipe.
func claim(spec option.Spec) {
	if slices.Contains(yamlx.Keys[Settings](), spec.Key) || spec.Default == nil {
		panic(fmt.Sprintf("advgap: the option %q needs a default, and a key that no recipe has yet", spec.Key))
	}
}

// Options lists the settings that registered objectives and regularisers bring.
func Options() (all []option.Spec) {
	for _, o := range objectives.All() {
		all = append(all, o.Options...)
	}
	return append(all, lists.Each(regularisers.All(), Regulariser.spec)...)
}

// regularisers lists those that resolved settings turn on.
func (c Settings) regularisers() []Regulariser {
	return slices.DeleteFunc(regularisers.All(), func(r Regulariser) bool { return option.Get[float64](c.Options, r.Name) == 0 })
}

// resolveOptions leaves out a regulariser of strength 0, so that such a run is the same job as one without it.
func (c *Settings) resolveOptions(o Objective) error {
	specs := slices.Concat(o.Options, lists.Each(regularisers.All(), Regulariser.spec))
	options, unknown, err := c.Options.Resolve(specs...)
	if err != nil {
		return err
	}
	if len(unknown) > 0 {
		return fault.Newf("%s is no regulariser, and no setting of the objective %s", unknown[0], o.Name)
	}
	for _, r := range regularisers.All() {
		switch strength := option.Get[float64](options, r.Name); {
		case strength < 0:
			return fault.Newf("%s: %g is negative", r.Name, strength)
		case strength == 0:
			options = options.With(r.Name, nil)
		case r.Below > 0 && strength >= r.Below:
			return fault.Newf("%s: %g is not below %g", r.Name, strength, r.Below)
		case r.whole && strength != math.Trunc(strength):
			return fault.Newf("%s: %g is not a whole number", r.Name, strength)
		case r.needsPlainLoss && !o.PlainLoss:
			return fault.Newf("%s works on the plain cross-entropy, which the objective %s does not use", r.Name, o.Name)
		}
	}
	c.Options = options
	return nil
}

// Versions lists the versions that a resolved recipe's objective and regularisers declare, or is "" if there are none.
func (c Settings) Versions() (text string) {
	if o, _ := c.objective(); o.Version != 0 { // An unknown one declares none.
		text = fmt.Sprintf("objective %s %d;", o.Name, o.Version)
	}
	var others []string
	for _, r := range c.regularisers() {
		if r.Version != 0 {
			others = append(others, fmt.Sprintf("regulariser %s %d;", r.Name, r.Version))
		}
	}
	slices.Sort(others)
	return text + strings.Join(others, "")
}
