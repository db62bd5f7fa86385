// Package reg regularises training: it measures and clips the norms of linear
// operators, and holds the rule for early stopping.
package reg

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// An Operator is a linear map that a weight tensor defines. Inputs and outputs
// come as batches.
type Operator interface {
	Domain() []int // the shape of one input
	Apply(weight, v *torch.Tensor) *torch.Tensor
	Adjoint(weight, u *torch.Tensor) *torch.Tensor
}

// Matrix is a weight reshaped to out × Columns, as PyTorch's spectral_norm takes
// it. For a convolution this is not the layer, and its norm does not bound the layer's.
type Matrix struct{ Columns int }

// Domain implements [Operator].
func (m Matrix) Domain() []int { return []int{m.Columns} }

// Apply implements [Operator].
func (Matrix) Apply(weight, v *torch.Tensor) *torch.Tensor { return v.Linear(weight.Flatten(1), nil) }

// Adjoint implements [Operator].
func (Matrix) Adjoint(weight, u *torch.Tensor) *torch.Tensor { return u.MatMul(weight.Flatten(1)) }

// Norm returns the operator's largest singular value σ, approached from below
// until it settles to a part in a million. It is NaN for non-finite weights.
//
// A convolution's top singular values lie close together, where plain power
// iteration crawls, so its iterates are combined as Lanczos does. It draws no
// random numbers from the session.
func Norm(op Operator, weight *torch.Tensor) (sigma float64) {
	const maxSteps, checkEvery, tolerance = 500, 10, 1e-6
	s := weight.Session()
	s.Do(func() {
		scale := weight.Abs().Max().Item()
		if scale == 0 || math.IsNaN(scale) || math.IsInf(scale, 0) {
			sigma = 0 * scale // NaN unless the weight is zero
			return
		}
		w := weight.Detach().Div(scale)
		v := startVector(op, w)
		previous := v.ZerosLike()
		var diagonal, offDiagonal []float64 // of AᵀA in the basis of the iterates
		top, beta := 0.0, 0.0
		for step := 1; ; step++ {
			s.Do(func() {
				next := op.Adjoint(w, op.Apply(w, v)).AddScaled(previous, -beta)
				alpha := next.Mul(v).Sum().Item()
				next = next.AddScaled(v, -alpha)
				diagonal, beta = append(diagonal, alpha), next.Square().Sum().Sqrt().Item()
				previous.Set(v)
				v.Set(next.Div(beta))
			})
			if exhausted := beta <= tolerance*slices.Max(diagonal); exhausted || step%checkEvery == 0 {
				before := top
				if top = topEigenvalue(diagonal, offDiagonal); exhausted || step == maxSteps || top-before <= tolerance*top {
					break
				}
			}
			offDiagonal = append(offDiagonal, beta)
		}
		sigma = scale * math.Sqrt(max(top, 0))
	})
	return sigma
}

func topEigenvalue(diagonal, offDiagonal []float64) float64 {
	values := slices.Clone(diagonal)
	gonum.Implementation{}.Dsterf(len(values), values, slices.Clone(offDiagonal))
	return slices.Max(values)
}

// startVector is a fixed unit input in general position, as a batch of one in the weight's type.
func startVector(op Operator, weight *torch.Tensor) *torch.Tensor {
	s, n := weight.Session(), number.Product(op.Domain())
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return s.Compute(func() *torch.Tensor {
		v := torch.New(s, values, append([]int{1}, op.Domain()...)...).To(weight.DType())
		return v.Div(v.Norm(2))
	})
}
