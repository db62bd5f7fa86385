package models

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// A frozen network leaves activations and their batch norms to the convs that read them, and keeps the convs' filters.
func TestFrozenBlocksMatchPlainOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }
		maybe := func(name string, layer Layer) Sequence { return Sequence{layer}[:draw(name, 0, 1)] }
		width := widths.Draw(t, "width")
		activate := func(name string) Sequence {
			activation := rapid.SampledFrom([]graph.Activation{"relu", "silu", "gelu", "tanh"}).Draw(t, "activation")
			return Sequence{maybe("norm", graph.BatchNorm{Name: name}), maybe("activation", activation)}
		}
		conv := func(name string) graph.Conv {
			kernel := 2*draw("kernel", 0, 2) + 1
			c := graph.Conv{Name: name, Out: width, Kernel: kernel, Stride: 1, Padding: kernel / 2, Bias: true}
			if draw("depthwise", 0, 1) == 1 {
				c.Groups = width
			}
			return c
		}
		last := conv("e")
		last.Stride, last.Pad[1] = draw("stride", 1, 2), draw("pad", 0, 1)
		a := Architecture{Input: []int{width, draw("rows", 1, 9), draw("columns", 1, 9)}, Layers: Sequence{
			maybe("stem", conv("a")), activate("m"),
			Sum{
				{activate("n"), conv("b"), activate("o"), conv("c")},
				{maybe("shortcut", Sequence{activate("p"), conv("d")})},
			},
			activate("q"), last, maybe("pool", graph.GlobalAvgPool{}),
		}}
		testkit.Run(t, func(s *torch.Session) {
			s.Seed(draw("seed", 0, 1000))
			m, x := New(s, a, Normalization{}), s.Randn(append([]int{draw("batch", 1, 3)}, a.Input...)...)
			for _, p := range a.Params() {
				if p.FanIn == 0 {
					m.Weights[p.Key] = s.Rand(p.Shape...).Add(0.5)
				}
			}
			if nearKink(m, x, graph.Evaluation) {
				t.Skip("a ReLU's input is within rounding of zero")
			}
			frozen := m.Freeze(torch.Float32)
			fast := func(_ *Model, x *torch.Tensor) *torch.Tensor { return frozen(x).Square() }
			slow := func(m *Model, x *torch.Tensor) *torch.Tensor { return plain(graph.Evaluation)(m, x).Square() }
			byImages := func(scalar *torch.Tensor, variables ...*torch.Tensor) []*torch.Tensor {
				return secondDerivative(scalar, variables[0])
			}
			for pass, derive := range []derivative{torch.Grad, byImages, torch.Grad} {
				want := differentiate(m, x, torch.Float64, slow, derive)
				got, output := differentiate(m, x, torch.Float32, fast, derive), len(want)-1
				testkit.Near(t, fmt.Sprint("the output of pass ", pass), apart(got[output], want[output]), 0, 5e-5)
				testkit.Near(t, fmt.Sprint("the gradient of pass ", pass), apart(got[0], want[0]), 0, 1e-4)
			}
		})
	})
}
