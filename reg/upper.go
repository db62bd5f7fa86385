package reg

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// RoundingMargin lifts a proven bound clear of float64's rounding, which moves
// the top singular value of an n×n matrix by about n·2⁻⁵³ of itself.
const RoundingMargin = 1 + 1e-9

// UpperNorm returns a proven bound on the spectral norm of a layer on inputs of the shape in. The weight must be finite.
func UpperNorm(layer graph.Affine, in []int, weight *torch.Tensor) (sigma float64) {
	const longestUnrolled = 1024
	s := weight.Session()
	s.Do(func() {
		weight := weight.Detach().To(torch.Float64)
		conv, isConv := layer.(graph.Conv)
		out, _ := layer.Output(in)
		switch columns := number.Product(in); {
		case !isConv:
			sigma = SingularValues(weight).Max().Item()
		case max(number.Product(out), columns) <= longestUnrolled: // The border matters most in small layers.
			basis := s.Call("eye", columns, torch.Float64, nil, s.Device())[0].Reshape(append([]int{-1}, in...)...)
			sigma = SingularValues(conv.Apply(weight, basis).Flatten(1)).Max().Item()
		default:
			sigma = CircularNorm(conv, in, weight)
		}
	})
	return sigma * RoundingMargin
}

// SingularValues takes real or complex matrices in the last two dimensions. It
// goes by the smaller Gram matrix, which is several times faster than an SVD and
// as exact for the large values.
func SingularValues(a *torch.Tensor) *torch.Tensor {
	s, shape := a.Session(), a.Shape()
	return s.Compute(func() *torch.Tensor {
		left, right := a, s.Call("mH", a)[0]
		if shape[len(shape)-2] > shape[len(shape)-1] {
			left, right = right, left
		}
		return s.Call("linalg_eigvalsh", left.MatMul(right))[0].Maximum(0).Sqrt()
	})
}
