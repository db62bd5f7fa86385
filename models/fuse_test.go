package models

import (
	"fmt"
	"math"
	"slices"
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

type derivative func(scalar *torch.Tensor, variables ...*torch.Tensor) []*torch.Tensor

// differentiate returns the derivatives of a fixed projection of a forward pass by the
// images and by each trained weight, then the running statistics, and last the output.
func differentiate(m *Model, x *torch.Tensor, dtype torch.DType, forward func(*Model, *torch.Tensor) *torch.Tensor, derive derivative) []*torch.Tensor {
	variables, weights, statistics := []*torch.Tensor{x.To(dtype).Variable()}, Weights{}, []*torch.Tensor{}
	for _, p := range m.Architecture.Params() {
		if weights[p.Key] = m.Weights[p.Key].To(dtype).Clone(); p.Trained {
			weights[p.Key] = weights[p.Key].Variable()
			variables = append(variables, weights[p.Key])
		} else {
			statistics = append(statistics, weights[p.Key])
		}
	}
	y := forward(m.With(weights), variables[0])
	x.Session().Seed(1)
	return slices.Concat(derive(y.Mul(x.Session().Randn(y.Shape()...)).Sum(), variables...), statistics, []*torch.Tensor{y.Detach()})
}

// unfused runs a model's operators one by one, and shows each node its first input.
func unfused(m *Model, x *torch.Tensor, mode graph.Mode, watch func(*graph.Node, *torch.Tensor)) *torch.Tensor {
	return m.Architecture.Graph().Run(x, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor {
		watch(n, in[0])
		return n.Forward(m.Weights, mode, in...)
	})
}

func plain(mode graph.Mode) func(*Model, *torch.Tensor) *torch.Tensor {
	return func(m *Model, x *torch.Tensor) *torch.Tensor {
		return unfused(m, x, mode, func(*graph.Node, *torch.Tensor) {})
	}
}

// nearKink reports whether rounding could turn one of m's ReLUs on or off, which changes its gradients.
func nearKink(m *Model, x *torch.Tensor, mode graph.Mode) bool {
	nearest := 1.0
	unfused(m, x, mode, func(n *graph.Node, in *torch.Tensor) {
		if n.Op == graph.Op(graph.ReLU) {
			nearest = min(nearest, torch.Where(in.Eq(0), 1, in.Abs()).Min().Item())
		}
	})
	return nearest < 3e-6
}

// matchesPlain checks a fast pass in training against libtorch's own operators in float64: the output,
// each gradient, the running statistics, and the gradients of the gradients' length.
func matchesPlain(t *rapid.T, a Architecture) {
	if err := a.Validate(); err != nil {
		t.Skip(err)
	}
	testkit.Run(t, func(s *torch.Session) {
		s.Seed(rapid.IntRange(0, 1000).Draw(t, "seed"))
		m, x := New(s, a, Normalization{}), s.Randn(append([]int{rapid.IntRange(2, 7).Draw(t, "batch")}, a.Input...)...)
		if nearKink(m, x, graph.Training) {
			t.Skip("a ReLU's input is within rounding of zero")
		}
		fast := func(m *Model, x *torch.Tensor) *torch.Tensor { return m.Forward(x, graph.Training, torch.Float32) }
		for _, derive := range []derivative{torch.Grad, secondDerivative} {
			want, got := differentiate(m, x, torch.Float64, plain(graph.Training), derive), differentiate(m, x, torch.Float32, fast, derive)
			largest := 0.0 // A batch norm cancels some gradients, and leaves only their rounding.
			for _, w := range want {
				largest = max(largest, w.Norm(2).Item())
			}
			for i, w := range want {
				testkit.Near(t, fmt.Sprint("result ", i), got[i].Sub(w).Norm(2).Item(), 0, 1e-4*w.Norm(2).Item()+2e-6*largest)
			}
			testkit.Near(t, "the output's error", apart(got[len(got)-1], want[len(want)-1]), 0, 2e-5) // Each 5×5 conv may add 4e-6.
		}
	})
}

func secondDerivative(scalar *torch.Tensor, variables ...*torch.Tensor) []*torch.Tensor {
	length := scalar.Mul(0)
	for _, g := range torch.DifferentiableGrad(scalar, variables...) {
		length = length.Add(g.Square().Sum())
	}
	return torch.Grad(length, variables...)
}

// widths has each kind of vector and panel, and some that no kernel takes.
var widths = rapid.SampledFrom([]int{4, 8, 12, 16, 24, 32, 40, 48, 64, 80})

func TestFusedLayersMatchPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		maybe := func(name string, layer Layer) Sequence { return Sequence{layer}[:draw(name, 0, 1)] }
		conv := func(name string, out int) Sequence {
			kernel := 2*draw(name+" kernel", 0, 2) + 1
			return Sequence{
				graph.Conv{Name: name, Out: out, Kernel: kernel, Stride: 1, Padding: kernel / 2, Bias: draw(name+" bias", 0, 1) == 1},
				maybe(name+" norm", graph.BatchNorm{Name: name + "n"}),
			}
		}
		width := widths.Draw(t, "width")
		body := Sequence{maybe("hidden", Sequence{conv("a", widths.Draw(t, "hidden")), maybe("first", graph.ReLU)}), conv("b", width), maybe("last", graph.ReLU)}
		sum := Sum{body, maybe("shortcut", conv("c", width))}
		if draw("swapped", 0, 1) == 1 {
			slices.Reverse(sum)
		}
		matchesPlain(t, Architecture{Input: []int{3, draw("rows", 3, 13), draw("columns", 3, 13)}, Layers: Sequence{
			conv("stem", width), maybe("before", graph.ReLU), sum, maybe("after", graph.ReLU), maybe("again", graph.ReLU),
			Concat{{conv("d", 8), maybe("d's", graph.ReLU)}, {maybe("e", Sequence{conv("e", 16), graph.ReLU})}}, maybe("joined", graph.ReLU), maybe("f", conv("f", 8)),
			maybe("pool", graph.MaxPool{Kernel: 3, Stride: 2}), graph.Flatten{}, graph.Linear{Name: "g", Out: 5}, maybe("output", graph.ReLU),
		}})
	})
}

func TestConvsOfAnyShapeMatchPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		conv := func(name string) graph.Conv {
			return graph.Conv{
				Name: name, Out: widths.Draw(t, "out"), Kernel: draw("kernel", 1, 7), Stride: draw("stride", 1, 4),
				Padding: draw("padding", 0, 4), Dilation: draw("dilation", 1, 2), Bias: true,
				Pad: rapid.SampledFrom([][4]int{{}, {1, 1, 1, 1}, {0, 1, 0, 1}, {2, 1, 1, 3}}).Draw(t, "pad"),
			}
		}
		input := []int{draw("channels", 1, 4), draw("rows", 1, 24), draw("columns", 1, 24)}
		matchesPlain(t, Architecture{Input: input, Layers: Sequence{conv("a"), graph.ReLU, conv("b"), graph.Flatten{}, graph.Linear{Name: "c", Out: 2}}})
	})
}

// These have several blocks of tiles, of pixels and of rows.
func TestLargeLayersMatchPlainOnes(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := New(s, Architecture{Input: []int{16, 14, 18}, Layers: Sequence{
			graph.Conv{Name: "a", Out: 128, Kernel: 3, Stride: 1, Padding: 1}, graph.BatchNorm{Name: "n"},
			graph.Conv{Name: "b", Out: 8, Kernel: 5, Stride: 1, Padding: 2}, graph.Flatten{}, graph.Linear{Name: "c", Out: 48, Bias: true},
		}}, Normalization{})
		x := s.Randn(53, 16, 14, 18).Add(3)
		want := differentiate(m, x, torch.Float64, plain(graph.Training), torch.Grad)
		got := differentiate(m, x, torch.Float32, func(m *Model, x *torch.Tensor) *torch.Tensor { return m.Forward(x, graph.Training, torch.Float32) }, torch.Grad)
		for i := range want {
			testkit.Near(t, fmt.Sprint("result ", i), apart(got[i], want[i]), 0, 2e-5)
		}
	})
}

func TestNoImagesGiveNoGradient(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := New(s, Architecture{Input: []int{16, 8, 8}, Layers: Sequence{graph.Conv{Name: "a", Out: 16, Kernel: 3, Stride: 1, Padding: 1}}}, Normalization{})
		m.Weights["a.weight"] = m.Weights["a.weight"].Variable()
		for _, images := range []int{2, 0} { // The first leaves its sums in freed memory.
			gradient := torch.Grad(m.Forward(s.Randn(images, 16, 8, 8), graph.Training, torch.Float32).Sum(), m.Weights["a.weight"])[0]
			if length := gradient.Norm(2).Item(); (length == 0) != (images == 0) {
				t.Errorf("%d images give a gradient of length %g", images, length)
			}
		}
	})
}

// A tap may stand between any ReLU and the conv that would have taken its gradient.
func TestTappedPassesMatchThoseInFloat64(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := func(name string) graph.Conv { return graph.Conv{Name: name, Out: 16, Kernel: 3, Stride: 1, Padding: 1} }
		m := New(s, Architecture{Input: []int{3, 6, 6}, Layers: Sequence{conv("a"), graph.ReLU, Sum{{conv("b"), graph.ReLU, conv("c")}, {}}, graph.ReLU, conv("d")}}, Normalization{})
		x, g := s.Randn(2, 3, 6, 6), m.Architecture.Graph()
		for _, reader := range g.Nodes {
			for _, n := range reader.Inputs {
				gradient := func(precision torch.DType) (by *torch.Tensor) {
					network, x := g.Open(m.Weights, precision), x.To(precision).Variable()
					tap := graph.Tap{Node: n, Reader: reader, Change: func(v *torch.Tensor) *torch.Tensor { return v.Mul(0.5).Sub(0.1) }}
					network.Tapped([]graph.Tap{tap}, func() { by = torch.Grad(network.Forward(x, graph.Evaluation).Square().Sum(), x)[0] })
					return by
				}
				testkit.Near(t, fmt.Sprint(n, " to ", reader), apart(gradient(torch.Float32), gradient(torch.Float64)), 0, 1e-5)
			}
		}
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
			want := differentiate(m, x, torch.Float64, plain(graph.Evaluation), torch.Grad)
			got := differentiate(m, x, torch.Float32, func(_ *Model, x *torch.Tensor) *torch.Tensor { return frozen(x) }, torch.Grad)
			testkit.Near(t, arch+": the logits' error", apart(got[len(got)-1], want[len(want)-1]), 0, 1e-5)
			// One ReLU that rounding turns off moves the gradient by a part in a thousand.
			testkit.Near(t, arch+": the gradient's error", apart(got[0], want[0]), 0, 1e-2)
		})
	}
}

func TestFusedConvKeepsImagesApartAndNaNVisible(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := graph.Conv{Name: "a", Out: 24, Kernel: 3, Stride: 1, Padding: 1}
		f := New(s, Architecture{Input: []int{16, 7, 7}, Layers: Sequence{conv, graph.ReLU}}, Normalization{}).Freeze(torch.Float32)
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
		conv := graph.Conv{Name: "a", Out: 16, Kernel: 3, Stride: 1, Padding: 1}
		m := New(s, Architecture{Input: []int{8, 8, 8}, Layers: Sequence{conv, graph.ReLU, graph.Flatten{}, graph.Linear{Name: "b", Out: 50}}}, Normalization{})
		x, low := s.Randn(4, 8, 8, 8), func(key string) *torch.Tensor { return m.Weights[key].To(torch.BFloat16) }
		want := x.To(torch.BFloat16).Conv2d(low("a.weight"), nil, 1, 1, 1).ReLU().Flatten(1).Linear(low("b.weight"), nil).To(torch.Float64)
		rounding := apart(m.Freeze(torch.Float32)(x), want)
		testkit.Near(t, "the distance from bf16", apart(m.Freeze(torch.BFloat16)(x), want), 0, rounding/4)
	})
}

// Small whole numbers are exact in bf16, and so are their sums here, in any order.
func TestBFloat16ConvsAreExactOnWholeNumbers(t *testing.T) {
	if !torch.CPU.HasBFloat16() {
		t.Skip("without bf16 in the CPU, minimal filtering multiplies in fp32 by fractions")
	}
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		width, kernel := 16*draw("width", 1, 5), 2*draw("kernel", 0, 1)+1
		a := Architecture{Input: []int{16, draw("rows", 4, 9), draw("columns", 4, 9)}, Layers: Sequence{
			graph.Conv{Name: "a", Out: width, Kernel: draw("first", 1, 4), Stride: draw("stride", 1, 3), Padding: draw("padding", 0, 2), Bias: true}, graph.ReLU,
			Sum{{graph.Conv{Name: "b", Out: width, Kernel: 1, Stride: 1}, graph.ReLU, graph.Conv{Name: "c", Out: width, Kernel: kernel, Stride: 1, Padding: kernel / 2}}, {}}, graph.ReLU,
		}}
		testkit.Run(t, func(s *torch.Session) {
			s.Seed(draw("seed", 0, 1000))
			sparse := func(share float64, shape ...int) *torch.Tensor {
				return s.Randn(shape...).Sign().Mul(s.Rand(shape...).Lt(share))
			}
			m, x := New(s, a, Normalization{}), sparse(0.5, append([]int{draw("batch", 1, 4)}, a.Input...)...).Variable()
			for _, p := range a.Params() {
				m.Weights[p.Key] = sparse(4/float64(p.FanIn), p.Shape...)
			}
			got, want := m.Freeze(torch.BFloat16)(x), plain(graph.Evaluation)(m, x)
			projection := sparse(0.3, want.Shape()...)
			gradient := func(y *torch.Tensor) *torch.Tensor { return torch.Grad(y.Mul(projection).Sum(), x)[0] }
			testkit.Near(t, "the output's error", apart(got, want), 0, 0)
			testkit.Near(t, "the gradient's error", apart(gradient(got), gradient(want)), 0, 0)
		})
	})
}
