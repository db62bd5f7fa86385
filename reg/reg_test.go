package reg_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// drawConv draws a convolution and its weight.
func drawConv(t *rapid.T, s *torch.Session) (models.Operator, *torch.Tensor) {
	draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
	conv := graph.Conv{Out: draw("out", 1, 4), Kernel: draw("kernel", 1, 5), Stride: draw("stride", 1, 3), Padding: draw("padding", 0, 3)}
	least := max(1, conv.Kernel-2*conv.Padding)
	in := []int{draw("in", 1, 3), draw("height", least, 9), draw("width", least, 9)}
	s.Seed(draw("seed", 0, 1000))
	return models.Operator{Layer: conv, In: in}, s.Randn(conv.Out, in[0], conv.Kernel, conv.Kernel)
}

// denseNorm is gonum's largest singular value of the operator's unrolled matrix.
func denseNorm(op reg.Operator, weight *torch.Tensor) float64 {
	s, n := weight.Session(), 1
	for _, length := range op.Domain() {
		n *= length
	}
	basis := s.Arange(n).Unsqueeze(1).Eq(s.Arange(n)).To(torch.Float64).Reshape(append([]int{n}, op.Domain()...)...)
	values := torch.Values[float64](op.Apply(weight.To(torch.Float64), basis))
	var svd mat.SVD
	svd.Factorize(mat.NewDense(n, len(values)/n, values), mat.SVDNone)
	return svd.Values(nil)[0]
}

func TestNormMatchesTheDenseSVD(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testkit.Run(t, func(s *torch.Session) {
			conv, weight := drawConv(t, s)
			for _, op := range []reg.Operator{conv, reg.Matrix{Columns: weight.Numel() / weight.Len()}} {
				want := denseNorm(op, weight)
				testkit.Near(t, "σ in float32", reg.Norm(op, weight), want, 1e-4*want)
				got := reg.Norm(op, weight.To(torch.Float64))
				if testkit.Near(t, "σ in float64", got, want, 1e-4*want); got > want*(1+1e-10) {
					t.Fatalf("σ = %.15g is above the true %.15g", got, want)
				}
			}
		})
	})
}

func TestAdjointIsTheTranspose(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testkit.Run(t, func(s *torch.Session) {
			conv, weight := drawConv(t, s)
			columns := weight.Numel() / weight.Len()
			for op, w := range map[reg.Operator]*torch.Tensor{
				&conv:                        weight,
				reg.Matrix{Columns: columns}: weight,
				&models.Operator{Layer: graph.Linear{Out: weight.Len()}, In: []int{columns}}: weight.Flatten(1),
			} {
				w, v := w.To(torch.Float64), s.Randn(append([]int{2}, op.Domain()...)...).To(torch.Float64)
				image := op.Apply(w, v)
				u := s.Randn(image.Shape()...).To(torch.Float64)
				testkit.Near(t, "⟨Aᵀu, v⟩", op.Adjoint(w, u).Mul(v).Sum().Item(), image.Mul(u).Sum().Item(), 1e-9)
			}
		})
	})
}

// The differences of neighbouring pixels have singular values 2·sin(kπ/2n),
// whose largest ones lie a part in a thousand apart.
func TestNormSeparatesCloseSingularValues(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n = 64
		op := models.Operator{Layer: graph.Conv{Out: 1, Kernel: 2, Stride: 1}, In: []int{1, n, n}}
		weight := torch.New(s, []float32{1, -1, -1, 1}, 1, 1, 2, 2)
		testkit.Near(t, "σ", reg.Norm(op, weight), math.Pow(2*math.Cos(math.Pi/(2*n)), 2), 4e-5)
	})
}

func TestNormOfExtremeWeights(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		norm := func(v float64) float64 { return reg.Norm(reg.Matrix{Columns: 9}, s.Full(torch.Float32, v, 4, 9)) }
		for _, v := range []float64{0, 1e-30, 1e30} {
			testkit.Near(t, "σ", norm(v), 6*v, 1e-5*v)
		}
		if !math.IsNaN(norm(math.NaN())) || !math.IsNaN(norm(math.Inf(1))) {
			t.Error("weights that are not finite have a norm")
		}
	})
}

func TestClipperHoldsTheNormAtBeta(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		testkit.Run(t, func(s *torch.Session) {
			op, weight := drawConv(t, s)
			sigma := denseNorm(op, weight)
			if sigma == 0 { // every window lies on padding
				return
			}
			tight := reg.NewClipper(op, weight, sigma/2)
			testkit.Near(t, "σ after a step", denseNorm(op, tight.Step(weight)), sigma/2, 0.1*sigma/2)
			testkit.Near(t, "σ at convergence", denseNorm(op, weight.Div(tight.ConvergedDivisor(weight))), sigma/2, 1e-4*sigma)
			testkit.AllNear(t, "a weight within β", reg.NewClipper(op, weight, 2*sigma).Step(weight), torch.Values[float64](weight), 0)
		})
	})
}

// With W = diag(a, b) and a > b, the clipped weight is diag(β, βb/a). Were σ
// taken for a constant, the gradient of its sum would be β/a everywhere.
func TestGradientFlowsThroughSigma(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const a, b, beta = 4., 1., 2.
		weight := torch.New(s, []float32{a, 0, 0, b}, 2, 2).Variable()
		clipped := reg.NewClipper(reg.Matrix{Columns: 2}, weight, beta).Step(weight)
		testkit.AllNear(t, "the weight", clipped, []float64{beta, 0, 0, beta * b / a}, 1e-6)
		testkit.AllNear(t, "the gradient", torch.Grad(clipped.Sum(), weight)[0], []float64{-beta * b / (a * a), beta / a, beta / a, beta / a}, 1e-6)
	})
}

// The nearest matrix within β has the same singular vectors, and the singular values min(σ, β).
func TestFlatteningLowersOnlyTheLargeSingularValues(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		left, right := s.Call("linalg_qr", s.Randn(5, 5))[0], s.Call("linalg_qr", s.Randn(5, 5))[0]
		with := func(values ...float32) *torch.Tensor { return left.Mul(torch.New(s, values)).MatMul(right) }
		weight := with(4, 3.5, 3, 1, 0.5)
		flat := reg.NewClipper(reg.Matrix{Columns: 5}, weight, 2.5).Flatten(weight)
		ends := s.Call("linalg_svdvals", flat)[0].IndexSelect(0, torch.New(s, []int{0, 3, 4}))
		testkit.AllNear(t, "the largest and the small singular values", ends, []float64{2.5, 1, 0.5}, 0.05)
		least := with(2.5, 2.5, 2.5, 1, 0.5).Sub(weight).Norm(2).Item()
		testkit.Near(t, "the distance", flat.Sub(weight).Norm(2).Item(), least, 0.15*least) // Dividing by σ/β goes 25% further.
	})
}

func TestClipperRecoversFromAZeroWeight(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		zero := s.Full(torch.Float32, 0, 2, 2).Variable()
		clipper := reg.NewClipper(reg.Matrix{Columns: 2}, zero, 1)
		testkit.AllNear(t, "the gradient", torch.Grad(clipper.Step(zero).Sum(), zero)[0], []float64{1, 1, 1, 1}, 0)
		testkit.AllNear(t, "the next weight", clipper.Step(zero.Add(1)), []float64{0.5, 0.5, 0.5, 0.5}, 1e-6)
	})
}

func TestEarlyStopKeepsTheEarliestBest(t *testing.T) {
	var stop reg.EarlyStop
	for i, epoch := range []struct {
		accuracy float64
		best     bool
	}{{0, true}, {0.4, true}, {0.3, false}, {0.4, false}} {
		if got := stop.Observe(i+1, epoch.accuracy); got != epoch.best {
			t.Errorf("epoch %d is the best: %v", i+1, got)
		}
	}
	if stop != (reg.EarlyStop{Epoch: 2, Accuracy: 0.4}) {
		t.Errorf("kept %+v", stop)
	}
}
