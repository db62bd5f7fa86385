package attacks

import (
	"fmt"
	"math"

	"github.com/advgap/advgap/torch"
)

const mostScales = 24

func init() {
	Register(Definition{
		Name: "si", rank: -85, Takes: pgdKeys("scales", "exhaustive"), Defaults: Settings{Steps: pgdSteps, Scales: 5},
		Check: func(c Settings) error {
			if c.Scales < 0 || c.Scales > mostScales {
				return fmt.Errorf("scales %d is not from 1 to %d", c.Scales, mostScales)
			}
			return nil
		},
		part: &part{
			depth: 20,
			calls: func(c Settings, n int) int { return n * c.Scales },
			wrap:  func(p probe, a pgd, _ *torch.Tensor) probe { return scaled(p, a.settings.Scales) },
		},
	})
}

// scaled is si: the mean gradient of the loss at x/2ⁱ.
func scaled(p probe, scales int) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		return meanOf(x.Session(), scales, func(i int) *torch.Tensor {
			gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(x.Mul(math.Ldexp(1, -i))) }, x)
			return gradient
		}), nil
	}
}
