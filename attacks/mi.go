package attacks

import (
	"fmt"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "mi", rank: -90, Takes: pgdKeys(), Defaults: Settings{Steps: pgdSteps}, Options: []option.Spec{momentumOption(1)},
		Check: func(c Settings) error {
			if momentumOf(c) > 2 {
				return fmt.Errorf("momentum %g is not above 0 and at most 2", momentumOf(c))
			}
			return nil
		},
		part: &part{depth: 50, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return withMomentum(p, clean.ZerosLike(), momentumOf(a.settings))
		}},
	})
}

func momentumOption(usual float64) option.Spec {
	return option.Spec{Key: "momentum", Flag: "attack-momentum", Default: usual, Rule: "positive", Usage: "the decay `M` of the momentum, which is 0.5 for mef"}
}

func momentumOf(c Settings) float64 { return option.Get[float64](c.Options, "momentum") }

// withMomentum is mi: m ← decay·m + g/mean|g|, and m stands for the gradient.
func withMomentum(p probe, m *torch.Tensor, decay float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		m.Set(overMeanSize(gradient).AddScaled(m, decay))
		return m, logits
	}
}
