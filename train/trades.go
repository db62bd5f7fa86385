package train

import (
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

var tradesWeight = option.Spec{Key: "trades_weight", Default: 6.0, Rule: "positive", Usage: "the weight `W` of trades' KL term"}

// TRADES lowers CE(x) + weight·KL(p(x)‖p(x′)), where the attacked image x′ maximises that KL.
func init() {
	RegisterObjective(Objective{
		Name: "trades", Usage: "TRADES", Options: []option.Spec{tradesWeight}, NeedsAttack: true, AttackLoss: "kl", PlainLoss: true,
		New: func(c Settings, _ *models.Model) Hook {
			weight := option.Get[float64](c.Options, tradesWeight.Key)
			return Hook{Loss: func(b Batch) (_, _ *torch.Tensor) {
				clean, logits := b.Forward(b.Clean), b.Forward(b.Attacked)
				return b.CrossEntropy(clean).AddScaled(logit.Divergence(clean, logits), weight), logits
			}}
		},
	})
}
