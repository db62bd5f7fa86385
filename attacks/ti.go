package attacks

import (
	"fmt"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "ti", rank: -86, Takes: pgdKeys(), Defaults: Settings{Steps: pgdSteps},
		Options: []option.Spec{{Key: "kernel", Default: 5, Rule: "positive", Usage: "ti smooths with a Gaussian of this odd `SIDE`"}},
		Check: func(c Settings) error {
			if side := option.Get[int](c.Options, "kernel"); side < 3 || side > 99 || side%2 == 0 {
				return fmt.Errorf("kernel %d is not an odd side from 3 to 99", side)
			}
			return nil
		},
		part: &part{depth: 40, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return smoothed(p, gaussian(clean.Session(), option.Get[int](a.settings.Options, "kernel")))
		}},
	})
}

// smoothed is ti: it convolves each channel of the gradient with a kernel.
func smoothed(p probe, kernel *torch.Tensor) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		channels, side := x.Shape()[1], kernel.Len()
		return gradient.Conv2d(kernel.Expand(channels, 1, side, side), nil, 1, side/2, channels), logits
	}
}

// gaussian returns a side×side kernel that reaches three standard deviations each way, and sums to 1.
func gaussian(s *torch.Session, side int) *torch.Tensor {
	line := s.Arange(side).Mul(6 / float64(side-1)).Sub(3).Square().Mul(-0.5).Exp()
	line = line.Div(line.Sum())
	return line.Unsqueeze(1).Mul(line)
}
