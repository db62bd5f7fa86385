package attacks

import (
	"fmt"
	"math"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

const mostScales = 24

var scalesOption = option.Spec{Key: "scales", Default: 5, Rule: "positive", Usage: "si and admix average over `N` scales"}

func scalesOf(c Settings) int { return option.Get[int](c.Options, "scales") }

func init() {
	Register(Definition{
		Name: "si", rank: -85, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps}, Options: []option.Spec{scalesOption},
		Check: func(c Settings) error {
			if scalesOf(c) > mostScales {
				return fmt.Errorf("scales %d is not from 1 to %d", scalesOf(c), mostScales)
			}
			return nil
		},
		part: &part{
			depth: 20,
			calls: func(c Settings, n int) int { return n * scalesOf(c) },
			wrap:  func(p probe, a pgd, _ *torch.Tensor) probe { return scaled(p, scalesOf(a.settings)) },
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
