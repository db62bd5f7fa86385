package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "zoom", rank: -82, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps},
		part: &part{depth: 11, wrap: func(p probe, _ pgd, _ *torch.Tensor) probe { return zoomed(p) }},
	})
}

// zoomed shows the classifier each image at a scale from ½ to 2, whose logarithm is uniform. The image is cropped or
// padded with grey to its own size, at a random place.
func zoomed(p probe) probe {
	const grey = 0.5
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		s, shape := x.Session(), x.Shape()
		draw := func() *torch.Tensor { return s.Rand(x.Len(), 1, 1, 1) }
		scale := draw().Sub(0.5).Mul(2 * math.Ln2).Exp()
		rows, columns := zooming(shape[2], scale, draw()), zooming(shape[3], scale, draw()).Permute(0, 1, 3, 2)
		gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(rows.MatMul(x.Sub(grey)).MatMul(columns).Add(grey)) }, x)
		return gradient, nil
	}
}

// zooming returns, for each image, the n×n matrix that scales a line of n pixels by at least ½, linearly and with
// antialiasing. place, in [0,1), shares out what is cropped or padded.
func zooming(n int, scale, place *torch.Tensor) *torch.Tensor {
	s, width := scale.Session(), scale.Pow(-1).Maximum(1)
	source := s.Arange(n).Add(0.5).Unsqueeze(1).Sub(place.Mul(scale.Neg().Add(1)).Mul(n)).Div(scale).Sub(0.5)
	tent := func(pixels *torch.Tensor) *torch.Tensor {
		return source.Sub(pixels).Abs().Div(width).Neg().Add(1).ReLU()
	}
	nearby := s.Call("floor", source)[0].Add(s.Arange(4).Sub(1)) // all under the tent, the padding's too
	return tent(s.Arange(n)).Div(tent(nearby).Sum(-1).Unsqueeze(-1))
}
