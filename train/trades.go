package train

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const trades = "trades"

// TRADES lowers CE(x) + weight·KL(p(x)‖p(x′)), where the attacked image x′ maximises that KL.
func init() {
	RegisterObjective(Objective{Name: trades, Usage: "TRADES", NeedsAttack: true, AttackLoss: "kl", PlainLoss: true, New: func(c Settings, _ *models.Model) Hook {
		return Hook{Loss: func(b Batch) (_, _ *torch.Tensor) {
			clean, logits := b.Forward(b.Clean), b.Forward(b.Attacked)
			return b.CrossEntropy(clean).AddScaled(logit.Divergence(clean, logits), c.TradesWeight), logits
		}}
	}})
}

func (c *Settings) resolveTrades() error {
	if c.Objective == trades {
		c.TradesWeight = cmp.Or(c.TradesWeight, 6)
	}
	switch {
	case c.TradesWeight != 0 && c.Objective != trades:
		return fault.Newf("the trades weight is a setting of the objective trades, not of %s", cmp.Or(c.Objective, plain))
	case !(c.TradesWeight >= 0) || math.IsInf(c.TradesWeight, 0):
		return fault.Newf("the trades weight %g is not a finite number above zero", c.TradesWeight)
	}
	return nil
}
