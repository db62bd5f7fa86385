package attacks

import (
	"fmt"
	"math"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// copiesOption is the setting of a part that draws one random copy of the images at each call.
func copiesOption(usual int) []option.Spec {
	return []option.Spec{{Key: "copies", Usage: "ssm, bsr, ops, pgn and mef average over `N` random copies, and so does admix, which starts from 3", Default: usual}}
}

func copiesOf(c Settings) int { return option.Get[int](c.Options, "copies") }

// averaging takes the mean gradient over the copies. Parts that are combined share it, so each copy passes through them all.
var averaging = Definition{
	Check: func(c Settings) error {
		if n := copiesOf(c); n < 1 || n > mostSteps {
			return fmt.Errorf("`copies` %d is not from 1 to %d", n, mostSteps)
		}
		return nil
	},
	part: &part{
		depth: 28,
		calls: func(c Settings, n int) int { return n * copiesOf(c) },
		wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			copies := copiesOf(a.settings)
			return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
				return meanOf(clean.Session(), copies, func(int) *torch.Tensor {
					gradient, _ := p(f, x)
					return gradient
				}), nil
			}
		},
	},
}

// perPixel is how far each pixel moves when all move alike, in a step of the given size: in L2, size/√n.
func (a pgd) perPixel(size float64, images *torch.Tensor) float64 {
	return size / math.Pow(float64(images.Numel()/images.Len()), 1/a.Norm.geometry().order())
}

// overMeanSize is ĝ = g/mean|g|, for each image.
func overMeanSize(gradient *torch.Tensor) *torch.Tensor {
	return divide(gradient, gradient.Abs().Mean(1, 2, 3))
}

// A transformation is a differentiable change to a batch of images.
type transformation = func(x *torch.Tensor) *torch.Tensor

// gradientAtCopy is the gradient by a changed copy of x. Meanwhile the reference is changed alike.
func (a pgd) gradientAtCopy(p probe, f Classifier, x *torch.Tensor, change transformation) *torch.Tensor {
	if a.sites["ilpd"] != nil { // Nothing else reads it.
		before := a.reference.Ref()
		defer a.reference.Set(before)
		a.reference.Set(change(before))
	}
	gradient, _ := p(f, change(x))
	return gradient
}
