package train

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
)

// A certification is what sets an objective of certified training apart. Of the attack, most take only the budget.
type certification struct {
	check    func(models.Architecture) error    // refuses a network that the certificate has no rule for
	defaults func(*Settings)                    // fills in the objective's own recipe
	ramp     func(done, epochs float64) float64 // reshapes the warm-up of ε; nil leaves it linear
	longRamp bool                               // whether networks collapse if ε rises in few steps
	attacked bool                               // whether it needs the attacked images too
	init     models.Init
}

// certification is that of the recipe's objective, or nil.
func (c Settings) certification() *certification {
	o, _ := c.objective() // An unknown one has none.
	return o.certified
}

// Certified reports whether the objective trains for a certificate, as ibp and margin do. Such a run is in fp32.
func (c Settings) Certified() bool { return c.certification() != nil }

// RunsAttack reports whether training makes attacked images, if it has an attack.
func (c Settings) RunsAttack() bool { return !c.Certified() || c.certification().attacked }

// Init is how the objective would have a network start, or "" if it has no preference.
func (c Settings) Init() models.Init { return cmp.Or(c.certification(), &certification{}).init }

func (c Settings) needsLongRamp() bool { return c.Certified() && c.certification().longRamp }

// CheckNetwork refuses a network that the objective cannot train.
func (c Settings) CheckNetwork(a models.Architecture) error {
	if o, _ := c.objective(); o.certified != nil {
		return fault.In("the objective "+o.Name, o.certified.check(a))
	}
	return nil
}

// ramp is how far a warm-up has come, in epochs of a linear one.
func (c Settings) ramp(done float64) float64 {
	if own := c.certification(); own != nil && own.ramp != nil {
		return own.ramp(done, float64(c.EpsWarmup))
	}
	return done
}

func (t *trainer) checkCertified() error {
	if _, bounded := t.attack.(attacks.Bounded); t.Certified() && (!bounded || t.BFloat16) {
		return fault.Newf("the objective %s trains in fp32, over the ball of an attack such as pgd", t.Objective)
	}
	return t.CheckNetwork(t.Model.Architecture)
}
