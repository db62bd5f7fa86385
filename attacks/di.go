package attacks

import (
	"fmt"

	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "di", rank: -87, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps},
		Options: []option.Spec{{Key: "diversity", Default: 0.5, Rule: "positive", Usage: "di resizes with probability `P`"}},
		Check: func(c Settings) error {
			if p := option.Get[float64](c.Options, "diversity"); p > 1 {
				return fmt.Errorf("diversity %g is not a probability above 0 and at most 1", p)
			}
			return nil
		},
		part: &part{depth: 10, wrap: func(p probe, a pgd, _ *torch.Tensor) probe {
			return diverse(p, option.Get[float64](a.settings.Options, "diversity"))
		}},
	})
}

// diverse is di: with some probability, the classifier sees an image shrunk to 90–100% of its side.
func diverse(p probe, probability float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		shrink := shrunk(x, 0.9, probability)
		gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(shrink(x)) }, x)
		return gradient, nil
	}
}

// shrunk draws, for each image of x and with some probability, a shrinking to a share of its side from least to 1. The
// image is padded back with black, at a random place.
func shrunk(x *torch.Tensor, least, probability float64) transformation {
	s, shape := x.Session(), x.Shape()
	draw := func() *torch.Tensor { return s.Rand(x.Len(), 1, 1, 1) }
	scale := torch.Where(draw().Lt(probability), draw().Mul(1-least).Add(least), 1)
	rows, columns := shrinking(shape[2], scale, draw()), shrinking(shape[3], scale, draw()).Permute(0, 1, 3, 2)
	return func(x *torch.Tensor) *torch.Tensor { return rows.MatMul(x).MatMul(columns) }
}

// shrinking returns, for each image, the n×n matrix that resizes a line of n pixels
// linearly to ⌊scale·n⌋ and pads it back. place, in [0,1), shares out the padding.
func shrinking(n int, scale, place *torch.Tensor) *torch.Tensor {
	s := scale.Session()
	length := scale.Mul(n).To(torch.Int64).Maximum(1)
	before := place.Mul(length.Neg().Add(n + 1)).To(torch.Int64)
	position := s.Arange(n).Unsqueeze(1).Sub(before)
	source := position.Add(0.5).Mul(n).Div(length).Sub(0.5).Clamp(0, float64(n-1))
	weights := source.Sub(s.Arange(n)).Abs().Neg().Add(1).ReLU()
	return weights.Mul(position.Ge(0).And(position.Lt(length)))
}
