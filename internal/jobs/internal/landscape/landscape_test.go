package landscape

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// With the logits (w·x, 0) and p the chance of the wrong class, the gradient is −p·w and the Hessian p(1−p)·wwᵀ.
func TestALinearClassifierHasItsClosedForms(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		linear := func(w ...float32) func(*torch.Tensor) *torch.Tensor {
			return func(x *torch.Tensor) *torch.Tensor {
				return x.Flatten(1).Linear(torch.New(s, append(w, 0, 0), 2, 2), nil)
			}
		}
		f, x, y := linear(30, 40), torch.New(s, []float32{0.01, 0.02, 0.8, 0.6}, 2, 1, 1, 2), torch.New(s, []int{0, 0}, 2)
		norms, curvatures := torch.Values[float64](Norm(Gradient(f, x, y))), torch.Values[float64](Curvature(f, x, y))
		for i, margin := range []float64{1.1, 48} { // In the second, 1 − p rounds to 1 even in float64.
			p := 1 / (1 + math.Exp(margin))
			testkit.Near(t, "the gradient's norm", norms[i]/(50*p), 1, 1e-4)
			testkit.Near(t, "the curvature", curvatures[i]/(2500*p*(1-p)), 1, 1e-4)
		}
		testkit.AllNear(t, "the cosine", Cosine(Gradient(f, x, y), Gradient(linear(1, 0), x, y)), []float64{0.6, 0.6}, 1e-6)
	})
}

// The convolutions have the 8 channels from which advgap's own kernel runs. The dense Hessian is of differences, in float64.
func TestCurvatureIsThatOfTheDenseHessian(t *testing.T) {
	for _, activation := range []graph.Activation{graph.ReLU, "tanh"} {
		testkit.Run(t, func(s *torch.Session) {
			const size, step = 8 * 4 * 4, 1e-6
			conv := func(name string) graph.Conv {
				return graph.Conv{Name: name, Out: 8, Kernel: 3, Stride: 1, Padding: 1, Bias: true}
			}
			s.Seed(0)
			m := models.New(s, models.Architecture{Input: []int{8, 4, 4}, Init: models.KaimingInit, Layers: models.Sequence{
				conv("a"), activation, conv("b"), activation, graph.Flatten{}, graph.Linear{Name: "fc", Out: 3},
			}}, models.Normalization{})
			x, y := s.Rand(1, 8, 4, 4), s.Full(torch.Int64, 1, 1)
			moves := s.Arange(size).Eq(s.Arange(size).Unsqueeze(1)).To(torch.Float64).Reshape(size, 8, 4, 4).Mul(step)
			at := func(x *torch.Tensor) *torch.Tensor { return Gradient(m.Freeze(torch.Float64), x, y.Expand(size)) }
			var dense mat.EigenSym
			dense.Factorize(mat.NewSymDense(size, torch.Values[float64](at(moves.Add(x)).Sub(at(moves.Neg().Add(x))).Div(2*step))), false)
			values := dense.Values(nil)
			want := max(-values[0], values[size-1])
			testkit.Near(t, string(activation), Curvature(m.Freeze(torch.Float32), x, y).Item(), want, 0.01*want)
		})
	}
}
