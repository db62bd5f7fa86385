package train

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/torch"
)

// The values of Settings.Objective, with x′ the attacked image.
const (
	plain   = "plain"   // CE(x′)
	mixture = "mixture" // (CE(x) + CE(x′))/2
	trades  = "trades"  // CE(x) + weight·KL(p(x)‖p(x′)), with x′ maximising that KL
)

func (c *Settings) resolveObjective() (err error) {
	if c.Objective, err = names.Find("objective", cmp.Or(c.Objective, plain), []string{plain, mixture, trades}); err != nil {
		return err
	}
	switch c.Objective {
	case plain:
		c.Objective = ""
	case trades:
		c.TradesWeight = cmp.Or(c.TradesWeight, 6)
	}
	switch {
	case c.TradesWeight != 0 && c.Objective != trades:
		return fault.Newf("the trades weight is a setting of the objective trades, not of %s", cmp.Or(c.Objective, plain))
	case !(c.TradesWeight >= 0) || math.IsInf(c.TradesWeight, 0):
		return fault.Newf("the trades weight %g is not a finite number above zero", c.TradesWeight)
	case c.PredictedLabels && c.Objective == trades:
		return fault.Newf("the objective trades attacks without labels, so it has no use for predicted labels")
	case c.EpsWarmup < 0 || c.EpsWarmup > c.Epochs:
		return fault.Newf("an eps warm-up of %d epochs does not fit in a run of %d", c.EpsWarmup, c.Epochs)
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
	switch {
	case attack.IsNone() && (c.Objective != "" || c.PredictedLabels || c.EpsWarmup > 0):
		return fault.Newf("an objective, predicted labels and an eps warm-up are settings of adversarial training, but no attack is named")
	case c.EpsWarmup > 0 && attack.Eps == nil:
		return fault.Newf("the attack %s has no eps to warm up", attack.Name)
	case c.Objective == trades && (!attack.Takes("loss") || attack.Loss != "" || attack.TargetClass != ""):
		return fault.Newf("the objective trades gives the attack its own loss; use fgm, pgd or a transfer attack, with no loss or target")
	}
	return nil
}

// attackAt returns the attack that makes the training images once some number of
// epochs, whole or not, are done. A warm-up scales its sizes linearly from zero.
func (t *trainer) attackAt(done float64) (attacks.Attack, error) {
	c := t.Attack
	if t.Objective == trades {
		c.Loss = "kl"
	}
	for _, size := range []**attacks.Size{&c.Eps, &c.StepSize} {
		if *size != nil && done < float64(t.EpsWarmup) {
			*size = &attacks.Size{Value: (*size).Value * done / float64(t.EpsWarmup), Percent: (*size).Percent}
		}
	}
	return c.Build(t.Units)
}

// perturb returns the attacked images of a batch.
func (c Settings) perturb(attack attacks.Attack, f attacks.Classifier, x, y *torch.Tensor) *torch.Tensor {
	if c.PredictedLabels {
		y = f(x).ArgMax(1)
	}
	return attack.Perturb(f, x, y).Images
}

// losses returns the objective for each image, and the logits of the attacked ones.
func (c Settings) losses(f attacks.Classifier, clean, attacked, y *torch.Tensor) (losses, logits *torch.Tensor) {
	if c.Objective == "" {
		logits = f(attacked)
		return logits.CrossEntropy(y), logits
	}
	cleanLogits, logits := f(clean), f(attacked)
	if c.Objective == trades {
		return cleanLogits.CrossEntropy(y).AddScaled(logit.Divergence(cleanLogits, logits), c.TradesWeight), logits
	}
	return cleanLogits.CrossEntropy(y).Add(logits.CrossEntropy(y)).Div(2), logits
}
