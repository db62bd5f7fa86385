package graph_test

import (
	"math"
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func single(t *testing.T, layer graph.Layer, in ...int) *graph.Node {
	t.Helper()
	n, err := testkit.Must(graph.New(in)).Apply(layer, &graph.Node{Shape: in})
	testkit.OK(t, err)
	return n
}

// In float64 a layer runs on libtorch's operators, and in float32 on advgap's kernels.
func TestLipschitzKernelsMatchLibtorchToTheSecondDerivative(t *testing.T) {
	for _, layer := range []graph.Layer{graph.MaxMin{}, graph.Shift{}, graph.PixelUnshuffle{Factor: 2}, graph.CPL{Name: "cpl", Hidden: 8, Kernel: 3}} {
		for _, in := range [][]int{{16, 5, 4}, {10, 1, 2}, {24, 8, 8}} {
			testkit.Run(t, func(s *torch.Session) {
				n, x, weights := single(t, layer, in...), s.Randn(append([]int{3}, in...)...), graph.Weights{}
				for _, p := range n.Params() {
					weights[p.Key] = s.Randn(p.Shape...).Div(10)
				}
				derivatives := func(dtype torch.DType) *torch.Tensor {
					variables, cast := []*torch.Tensor{x.To(dtype).Variable()}, graph.Weights{}
					for _, p := range n.Params() {
						cast[p.Key] = weights[p.Key].To(dtype).Variable()
						variables = append(variables, cast[p.Key])
					}
					y := n.Forward(cast, graph.Evaluation, variables[0])
					first := torch.DifferentiableGrad(y.Pow(3).Sum().Div(10), variables[0])[0]
					all := []*torch.Tensor{y.Flatten(0), first.Flatten(0)}
					for _, second := range torch.Grad(first.Square().Mean(), variables...) {
						all = append(all, second.Flatten(0))
					}
					return torch.Cat(0, all...).Detach()
				}
				testkit.AllNear(t, layer.Kind(), derivatives(torch.Float32), torch.Values[float64](derivatives(torch.Float64)), 2e-3)
			})
		}
	}
}

func TestLayersThatMoveValuesKeepALength(t *testing.T) {
	for _, layer := range []graph.Layer{graph.MaxMin{}, graph.Shift{}, graph.PixelUnshuffle{Factor: 3}, graph.DCT{Frequencies: 9}} {
		testkit.Run(t, func(s *torch.Session) {
			x := s.Randn(2, 10, 7, 6)
			testkit.Near(t, layer.Kind(), single(t, layer, 10, 7, 6).Forward(nil, graph.Evaluation, x).Norm(2).Item(), x.Norm(2).Item(), 1e-4)
		})
	}
}

func TestMaxMinTakesAnyRank(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := torch.New(s, []float32{1, 4, 3, 2}, 1, 2, 2)
		testkit.AllNear(t, "rank 3", single(t, graph.MaxMin{}, 2, 2).Forward(nil, graph.Evaluation, x), []float64{3, 4, 1, 2}, 0)
	})
}

func TestDCTKeepsTheLowestFrequencies(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		wave := func(k, n int) *torch.Tensor {
			return s.Call("cos", s.Arange(n).To(torch.Float64).Add(0.5).Mul(math.Pi*float64(k)/float64(n)))[0]
		}
		x := wave(1, 4).Unsqueeze(1).Mul(wave(0, 6)).Add(wave(2, 6)).Reshape(1, 1, 4, 6)
		got := single(t, graph.DCT{Frequencies: 2}, 1, 4, 6).Forward(nil, graph.Evaluation, x)
		testkit.AllNear(t, "the coefficients", got, []float64{0, 0, math.Sqrt(12), 0}, 1e-12)
		framed := single(t, graph.DCT{Frequencies: 2, Border: 1}, 1, 6, 8).Forward(nil, graph.Evaluation, x.Sub(5).Pad(1, 1, 1, 1).Add(5))
		testkit.AllNear(t, "inside a border", framed, []float64{0, 0, math.Sqrt(12), 0}, 1e-12)
	})
}

// With one positive weight w, the layer is x − 2w²·relu(x).
func TestACPLHasTheConstantThatItReaches(t *testing.T) {
	for _, w := range []float64{0.3, 1, 1.5} {
		testkit.Run(t, func(s *torch.Session) {
			n := single(t, graph.CPL{Name: "cpl", Hidden: 1, Kernel: 1}, 1)
			weights := graph.Weights{"cpl.weight": s.Full(torch.Float64, w, 1, 1), "cpl.bias": s.Full(torch.Float64, 0, 1)}
			steepest := n.Forward(weights, graph.Evaluation, torch.New(s, []float64{-1, 1}, 2, 1)).Abs().Max().Item()
			testkit.Near(t, "the constant", math.Exp(graph.LnLipschitz(n.Inputs[0], map[string]float64{"cpl": w})(n)), steepest, 1e-12)
		})
	}
}
