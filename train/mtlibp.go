package train

import (
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

var ibpShare = option.Spec{
	Key: "ibp_share", Default: 0.02, Rule: "positive", Usage: "mtl-ibp gives IBP's loss the share `A`, up to 1",
}

// The objective mtl-ibp lowers a·(IBP's loss) + (1 − a)·(the loss under attack), by ibp's recipe (De Palma et al.,
// "Expressive Losses for Verified Robustness via Convex Combinations"). Its networks need branch and bound to be certified.
func init() {
	RegisterObjective(Objective{
		Name: "mtl-ibp", Usage: "a mix of ibp's loss and the attacked loss", NeedsAttack: true,
		Options: []option.Spec{ibpShare}, New: mtlIBP,
		certified: &certification{
			check: certify.Check, defaults: ibpDefaults, ramp: ibpRamp, longRamp: true, attacked: true, init: models.IBPInit,
		},
	})
}

func mtlIBP(c Settings, m *models.Model) Hook {
	share := option.Get[float64](c.Options, ibpShare.Key)
	return Hook{
		Loss: func(b Batch) (_, _ *torch.Tensor) {
			worst, logits := certify.WorstLogits(m.With(b.Weights), b.Clean, b.Labels, b.ball, b.mode), b.Forward(b.Attacked)
			return logits.CrossEntropy(b.Labels).Mul(1-share).AddScaled(worst.CrossEntropy(b.Labels), share), logits
		},
		Gradients: func(gradients []*torch.Tensor) { clipNorm(gradients, 10) },
	}
}
