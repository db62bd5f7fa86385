package models

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// apart is the distance between two tensors, as a share of the second's length.
func apart(got, want *torch.Tensor) float64 {
	return got.To(torch.Float64).Sub(want).Norm(2).Item() / max(want.Norm(2).Item(), 1e-30)
}

// differentiate returns a forward pass's output, and the gradients of a fixed
// projection of it by the images and by each trained weight.
func differentiate(m *Model, x *torch.Tensor, dtype torch.DType, forward func(*Model, *torch.Tensor) *torch.Tensor) []*torch.Tensor {
	variables, weights := []*torch.Tensor{x.To(dtype).Variable()}, Weights{}
	for _, p := range m.Architecture.Params() {
		if weights[p.Key] = m.Weights[p.Key].To(dtype).Clone(); p.Trained {
			weights[p.Key] = weights[p.Key].Variable()
			variables = append(variables, weights[p.Key])
		}
	}
	y := forward(m.With(weights), variables[0])
	x.Session().Seed(1)
	return append(torch.Grad(y.Mul(x.Session().Randn(y.Shape()...)).Sum(), variables...), y.Detach())
}

// unfused runs a model's operators one by one, and shows each node its first input.
func unfused(m *Model, x *torch.Tensor, mode Mode, watch func(*graph.Node, *torch.Tensor)) *torch.Tensor {
	return m.Architecture.Graph().Run(x, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor {
		watch(n, in[0])
		return n.Forward(m.Weights, mode, in...)
	})
}

func plain(mode Mode) func(*Model, *torch.Tensor) *torch.Tensor {
	return func(m *Model, x *torch.Tensor) *torch.Tensor {
		return unfused(m, x, mode, func(*graph.Node, *torch.Tensor) {})
	}
}

// nearKink reports whether rounding could turn one of m's ReLUs on or off, which changes its gradients.
func nearKink(m *Model, x *torch.Tensor) bool {
	nearest := 1.0
	unfused(m, x, Evaluation, func(n *graph.Node, in *torch.Tensor) {
		if n.Op == graph.Op(ReLU) {
			nearest = min(nearest, torch.Where(in.Eq(0), 1, in.Abs()).Min().Item())
		}
	})
	return nearest < 3e-6
}

func TestFusedLayersMatchPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		channels := func(name string, of ...int) int { return rapid.SampledFrom(of).Draw(t, name) } // each width of vector and panel
		in := []int{channels("in", 8, 16, 24, 48), draw("height", 3, 13), draw("width", 3, 13)}
		conv := func(name string, out int) Conv {
			kernel := 2*draw(name+" kernel", 0, 2) + 1
			return Conv{Name: name, Out: out, Kernel: kernel, Stride: 1, Padding: kernel / 2, Bias: draw(name+" bias", 0, 1) == 1}
		}
		maybe := func(name string, layer Layer) Sequence { return Sequence{layer}[:draw(name, 0, 1)] }
		body := Sequence{conv("a", channels("hidden", 4, 8, 12, 16, 32, 40, 64)), maybe("first", ReLU), conv("b", in[0]), maybe("last", ReLU)}
		a := Architecture{Input: in, Layers: Sequence{
			Sum{body, maybe("shortcut", conv("c", in[0]))}, maybe("after", ReLU), maybe("again", ReLU),
			Concat{{conv("d", 8)}, {}}, maybe("joined", ReLU), maybe("pool", MaxPool{Kernel: 3, Stride: 2}),
			Flatten{}, Linear{Name: "e", Out: 5}, maybe("output", ReLU),
		}}
		testkit.Run(t, func(s *torch.Session) {
			s.Seed(draw("seed", 0, 1000))
			m, x := New(s, a, Normalization{}), s.Randn(append([]int{draw("batch", 1, 5)}, in...)...)
			if nearKink(m, x) {
				t.Skip("a ReLU's input is within rounding of zero")
			}
			want := differentiate(m, x, torch.Float64, plain(Training))
			got := differentiate(m, x, torch.Float32, func(m *Model, x *torch.Tensor) *torch.Tensor { return m.Forward(x, Training, torch.Float32) })
			worst := 0.0
			for i := range want {
				worst = max(worst, apart(got[i], want[i]))
			}
			testkit.Near(t, "the output's error", apart(got[len(got)-1], want[len(want)-1]), 0, 1e-5)
			testkit.Near(t, "the worst gradient's error", worst, 0, 1e-4)
		})
	})
}

func TestFrozenNetworksMatchPlainOnes(t *testing.T) {
	for _, arch := range []string{"alexnet", "inception", "vgg16", "resnet18", "resnet20", "preactresnet18"} {
		testkit.Run(t, func(s *torch.Session) {
			a, err := Spec{Arch: arch, Width: 0.5}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
			testkit.OK(t, err)
			m := New(s, a, Normalization{})
			frozen := m.Freeze(torch.Float32)
			x := s.Rand(2, 3, 32, 32)
			want := differentiate(m, x, torch.Float64, plain(Evaluation))
			got := differentiate(m, x, torch.Float32, func(_ *Model, x *torch.Tensor) *torch.Tensor { return frozen(x) })
			testkit.Near(t, arch+": the logits' error", apart(got[len(got)-1], want[len(want)-1]), 0, 1e-5)
			// One ReLU that rounding turns off moves the gradient by a part in a thousand.
			testkit.Near(t, arch+": the gradient's error", apart(got[0], want[0]), 0, 1e-2)
		})
	}
}

func TestFusedConvKeepsImagesApartAndNaNVisible(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := Conv{Name: "a", Out: 24, Kernel: 3, Stride: 1, Padding: 1}
		f := New(s, Architecture{Input: []int{16, 7, 7}, Layers: Sequence{conv, ReLU}}, Normalization{}).Freeze(torch.Float32)
		x := s.Randn(5, 16, 7, 7)
		x.Slice(0, 1, 2).CopyFrom(s.Full(torch.Float32, math.NaN(), 1))
		y := f(x)
		testkit.Near(t, "finite outputs of a NaN image", y.Slice(0, 1, 2).IsFinite().Sum().Item(), 0, 0)
		testkit.AllNear(t, "an image in a batch and alone", y.Slice(0, 2, 3), torch.Values[float64](f(x.Slice(0, 2, 3))), 1e-6)
	})
}

// Whether or not the hardware has bf16, a layer must round as libtorch's own bf16 kernels do.
func TestBFloat16LayersMatchLibtorchs(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := Conv{Name: "a", Out: 16, Kernel: 3, Stride: 1, Padding: 1}
		m := New(s, Architecture{Input: []int{8, 8, 8}, Layers: Sequence{conv, ReLU, Flatten{}, Linear{Name: "b", Out: 50}}}, Normalization{})
		x, low := s.Randn(4, 8, 8, 8), func(key string) *torch.Tensor { return m.Weights[key].To(torch.BFloat16) }
		want := x.To(torch.BFloat16).Conv2d(low("a.weight"), nil, 1, 1, 1).ReLU().Flatten(1).Linear(low("b.weight"), nil).To(torch.Float64)
		rounding := apart(m.Freeze(torch.Float32)(x), want)
		testkit.Near(t, "the distance from bf16", apart(m.Freeze(torch.BFloat16)(x), want), 0, rounding/4)
	})
}
