package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "ssm", rank: -80, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 10},
		Options: append(copiesOption(20), momentumOption(1)),
		part: &part{depth: 22, includes: []string{"mi"}, reach: 1, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			s, shape := clean.Session(), clean.Shape()
			return spectral(p, a, dct(s, shape[2]), dct(s, shape[3]), a.perPixel(a.Eps, clean))
		}},
	})
}

// spectral is a copy of ssm: Gaussian noise is added, and each coefficient of the
// 2-D DCT is scaled by a draw from 0.5 to 1.5. The gradient is by that copy.
func spectral(p probe, a pgd, rows, columns *torch.Tensor, sigma float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		s, shape := x.Session(), x.Shape()
		noise, scales := s.Randn(shape...), s.Rand(shape...).Add(0.5)
		return a.gradientAtCopy(p, f, x, func(x *torch.Tensor) *torch.Tensor {
			spectrum := rows.MatMul(x.AddScaled(noise, sigma)).MatMul(columns.Permute(1, 0))
			return rows.Permute(1, 0).MatMul(spectrum.Mul(scales)).MatMul(columns)
		}), nil
	}
}

// dct returns the orthonormal DCT-II of n values, whose row k is in proportion to cos(πk(i + ½)/n).
func dct(s *torch.Session, n int) *torch.Tensor {
	index := s.Arange(n).To(torch.Float64)
	waves := s.Call("cos", index.Unsqueeze(1).Mul(index.Add(0.5)).Mul(math.Pi/float64(n)))[0]
	return waves.Div(waves.Norm(2, 1).Unsqueeze(1)).To(torch.Float32)
}
