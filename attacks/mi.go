package attacks

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "mi", rank: -90, Takes: pgdKeys("momentum"), Defaults: Settings{Steps: pgdSteps, Momentum: 1},
		Check: func(c Settings) error {
			if !inRange(c.Momentum, 0, 2) {
				return fmt.Errorf("momentum %g is not above 0 and at most 2", c.Momentum)
			}
			return nil
		},
		part: &part{depth: 50, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return withMomentum(p, clean.ZerosLike(), a.settings.Momentum)
		}},
	})
}

// withMomentum is mi: m ← decay·m + g/mean|g|, and m stands for the gradient.
func withMomentum(p probe, m *torch.Tensor, decay float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		m.Set(overMeanSize(gradient).AddScaled(m, decay))
		return m, logits
	}
}
