package train

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// An Objective is the loss that training lowers.
type Objective struct {
	Name    string
	Usage   string        // a few words, for the help
	Version int           // part of the identity of each job that uses it; raise it when its results change
	Options []option.Spec // its own settings

	NeedsAttack bool   // whether it is refused in clean training
	AttackLoss  string // the loss that it has the attack climb; "" leaves the attack's own

	// PlainLoss says that its Loss goes through [Batch.CrossEntropy], and returns the logits of the attacked
	// images. Label smoothing, CutMix and the gradient penalty are refused with an objective that does not.
	PlainLoss bool

	// New returns the hook for one run, which must have a Loss. m is the model before training, which it must leave as it is.
	New func(c Settings, m *models.Model) Hook

	certified *certification // nil unless it trains for a certificate
}

const plain = "plain"

var objectives = registry.Registry[Objective]{Kind: "objective"}

func init() {
	RegisterObjective(Objective{Name: plain, Usage: "attacked images alone", PlainLoss: true, New: func(Settings, *models.Model) Hook {
		return Hook{Loss: func(b Batch) (_, _ *torch.Tensor) {
			logits := b.Forward(b.Attacked)
			return b.CrossEntropy(logits), logits
		}}
	}})
	RegisterObjective(Objective{Name: "mixture", Usage: "the mean of the clean and the attacked loss", NeedsAttack: true, PlainLoss: true, New: func(Settings, *models.Model) Hook {
		return Hook{Loss: func(b Batch) (_, _ *torch.Tensor) {
			clean, logits := b.Forward(b.Clean), b.Forward(b.Attacked)
			return b.CrossEntropy(clean).Add(b.CrossEntropy(logits)).Div(2), logits
		}}
	}})
}

// RegisterObjective adds an objective. Call it as the program starts; it panics if a name is taken.
func RegisterObjective(o Objective) {
	for _, spec := range o.Options {
		claim(spec)
	}
	objectives.Add(o.Name, o)
}

// Objectives lists the objectives.
func Objectives() []Objective { return objectives.All() }

func (c Settings) objective() (Objective, error) { return objectives.Find(cmp.Or(c.Objective, plain)) }

func (c *Settings) resolveObjective() error {
	o, err := c.objective()
	if err != nil {
		return err
	}
	if c.Objective = o.Name; o.Name == plain {
		c.Objective = ""
	}
	switch {
	case c.PredictedLabels && o.AttackLoss == "kl":
		return fault.Newf("the objective %s attacks without labels, so it has no use for predicted labels", o.Name)
	case c.EpsWarmup < 0 || c.EpsWarmup > c.Epochs:
		return fault.Newf("an eps warm-up of %d epochs does not fit in a run of %d", c.EpsWarmup, c.Epochs)
	case c.Certified() && c.Freeze != nil:
		return fault.Newf("the objective %s trains every layer; leave `freeze` out", o.Name)
	}
	if err := c.resolveOptions(o); err != nil {
		return err
	} else if share := option.Get[float64](c.Options, ibpShare.Key); share > 1 {
		return fault.Newf("`ibp_share` %g is above 1, which is IBP's loss alone", share)
	}
	return nil
}

// ValidateWith reports whether a recipe can be followed with the given attack.
func (c Settings) ValidateWith(attack attacks.Settings) (err error) {
	if c, err = c.Resolve(); err != nil {
		return err
	}
	if attack, err = attack.Resolve(); err != nil {
		return err
	}
	switch o, _ := c.objective(); { // Resolve has found it.
	case c.Certified() && (attack.Eps == nil || c.PredictedLabels):
		return fault.Newf("the objective %s needs the true labels and a budget, such as that of pgd with `norm` and `eps`", o.Name)
	case attack.IsNone() && (o.NeedsAttack || c.PredictedLabels || c.EpsWarmup > 0):
		return fault.Newf("an objective, predicted labels and an eps warm-up are settings of adversarial training, but no attack is named")
	case c.EpsWarmup > 0 && attack.Eps == nil:
		return fault.Newf("the attack %s has no eps to warm up", attack.Name)
	case o.AttackLoss != "" && !attack.IsNone() && (!attack.Takes("loss") || attack.Loss != "" || attack.TargetClass != ""):
		return fault.Newf("the objective %s gives the attack its own loss; use fgm, pgd or a transfer attack, with no loss or target", o.Name)
	}
	return nil
}

// attackAt returns the attack that makes the training images once some number of
// epochs, whole or not, are done. A warm-up scales its sizes from zero.
func (t *trainer) attackAt(done float64) (attacks.Attack, error) {
	c := t.Attack
	if o, _ := t.objective(); o.AttackLoss != "" && !c.IsNone() {
		c.Loss = o.AttackLoss
	}
	for _, size := range []**attacks.Size{&c.Eps, &c.StepSize} {
		if *size != nil && done < float64(t.EpsWarmup) {
			*size = &attacks.Size{Value: (*size).Value * t.ramp(done) / float64(t.EpsWarmup), Percent: (*size).Percent}
		}
	}
	attack, err := c.Build(t.Units)
	if err == nil && t.game != nil {
		attack = t.game.within(attack.(attacks.Bounded).Budget())
	}
	return attack, err
}

// freeze returns the model as a function, and the attack with access to that function's graph.
func freeze(m *models.Model, precision torch.DType, attack attacks.Attack) (attacks.Classifier, attacks.Attack) {
	f, network := m.Open(precision)
	attack, _ = attacks.Inside(attack, network) // newTrainer has seen that it fits.
	return f, attack
}

// checkInside refuses an attack that needs layers that the model lacks, as sgm needs residual sums.
func checkInside(s *torch.Session, m *models.Model, attack attacks.Attack) error {
	return s.Scope(func() error {
		_, network := m.Open(torch.Float32)
		_, err := attacks.Inside(attack, network)
		return err
	})
}

// perturb returns the attacked images of a batch.
func (t *trainer) perturb(attack attacks.Attack, f attacks.Classifier, x, y *torch.Tensor) *torch.Tensor {
	if t.PredictedLabels {
		y = f(x).ArgMax(1)
	}
	attacked := attack.Perturb(f, x.Clone(), y.Clone()).Images // An attack that changed x would move its own budget.
	t.budget.observe(attack, x, attacked)
	return attacked
}
