package attacks

import (
	"fmt"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	neighbors := func(c Settings) int { return option.Get[int](c.Options, "neighbors") }
	Register(Definition{
		Name: "vmi", rank: -88, Takes: pgdKeys(), Defaults: Settings{Steps: pgdSteps},
		Options: []option.Spec{momentumOption(1), {Key: "neighbors", Default: 20, Rule: "positive", Usage: "vmi averages over `N` neighbours"}},
		Check: func(c Settings) error {
			if neighbors(c) > mostSteps {
				return fmt.Errorf("neighbors must be from 1 to %d", mostSteps)
			}
			return nil
		},
		part: &part{
			depth: 30, includes: []string{"mi"},
			calls: func(c Settings, n int) int { return n + (n-1)*neighbors(c) }, // The first step has no last one to look around.
			wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
				return varianceTuned(p, clean.Session(), Ball{a.Norm, 1.5 * a.Eps}, neighbors(a.settings))
			},
		},
	})
}

// varianceTuned is vmi: it adds the last step's mean gradient over a
// neighbourhood, less that step's own gradient.
func varianceTuned(p probe, s *torch.Session, around Ball, neighbors int) probe {
	lastX, lastGradient, first := s.Slot(), s.Slot(), true
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		tuned := gradient
		if !first {
			tuned = gradient.Sub(lastGradient).Add(meanOf(s, neighbors, func(int) *torch.Tensor {
				nearby, _ := p(f, lastX.AddScaled(around.Norm.noise(x), around.Eps))
				return nearby
			}))
		}
		first = false
		lastX.Set(x)
		lastGradient.Set(gradient)
		return tuned, logits
	}
}
