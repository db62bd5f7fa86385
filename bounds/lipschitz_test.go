package bounds

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// stretch is the norm of the model's Jacobian at one image.
func stretch(m *models.Model, x *torch.Tensor) float64 {
	s, outputs := x.Session(), m.Architecture.Classes()
	copies := x.To(torch.Float64).Expand(append([]int{outputs}, m.Architecture.Input...)...).Contiguous().Variable()
	own := m.Forward(copies, graph.Evaluation, torch.Float64).Gather(1, s.Arange(outputs).Unsqueeze(1))
	return spectralNorm(mat.NewDense(outputs, x.Numel(), torch.Values[float64](torch.Grad(own.Sum(), copies)[0])))
}

func drawFixedLayer(t *rapid.T) models.Layer {
	kernel := draw(t, "kernel", 1, 4)
	stride, padding := draw(t, "stride", 0, 4), draw(t, "padding", 0, kernel/2)
	ceil := draw(t, "ceil", 0, 1) == 1
	number := func(name string, low, high float64) float64 { return rapid.Float64Range(low, high).Draw(t, name) }
	return rapid.SampledFrom([]models.Layer{
		graph.MaxPool{Kernel: kernel, Stride: stride, Padding: padding, Ceil: ceil},
		graph.AvgPool{Kernel: kernel, Stride: stride, Padding: padding, Ceil: ceil},
		graph.AvgPool{Kernel: kernel, Stride: stride, Padding: padding, CountPadding: true, Ceil: ceil},
		graph.LRN{Size: kernel, Alpha: number("alpha", 0, 30), Beta: number("beta", 0, 3), K: number("k", 0.1, 2)},
		graph.GlobalAvgPool{}, graph.Subsample{Stride: kernel, PadChannels: padding}, graph.Activation("elu"), graph.Activation("tanh"),
	}).Draw(t, "layer")
}

func TestNoLayerStretchesPastItsConstant(t *testing.T) {
	check(t, 300, func(t *rapid.T, s *torch.Session) {
		layer, in := drawFixedLayer(t), []int{draw(t, "channels", 2, 4), draw(t, "height", 4, 6), draw(t, "width", 4, 5)}
		s.Seed(draw(t, "seed", 0, 1000))
		got := stretch(build(t, s, in, nil, layer, graph.Flatten{}), s.Randn(in...))
		if limit := math.Exp(lnStretch(layer, in, nil)); !(got <= limit*reg.RoundingMargin) {
			t.Fatalf("it stretches by %g, past %g", got, limit)
		}
	})
}

func TestPoolConstantsAreReached(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		in := []int{2, 8, 8}
		spike := s.Arange(number.Product(in)).Eq(4*8+4).To(torch.Float32).AddScaled(s.Rand(number.Product(in)), 0.1).Reshape(in...)
		for layer, want := range map[models.Layer]float64{
			graph.MaxPool{Kernel: 2}:                        1,
			graph.MaxPool{Kernel: 3, Stride: 2}:             2,
			graph.MaxPool{Kernel: 3, Stride: 1, Padding: 1}: 3,
			graph.AvgPool{Kernel: 4}:                        1. / 4,
			graph.GlobalAvgPool{}:                           1. / 8,
		} {
			testkit.Near(t, "the constant", math.Exp(lnStretch(layer, in, nil)), want, 1e-12)
			testkit.Near(t, "the stretch", stretch(build(t, s, in, nil, layer, graph.Flatten{}), spike), want, 1e-12)
		}
	})
}

func TestLipschitzFollowsTheTree(t *testing.T) {
	conv := func(name string) graph.Conv { return graph.Conv{Name: name, Out: 1, Kernel: 1, Stride: 1} }
	tree := models.Sequence{
		models.Sum{{conv("a"), graph.ReLU, conv("b")}, {}},                            // 2·3 + 1
		models.Concat{{conv("c")}, {graph.MaxPool{Kernel: 3, Stride: 1, Padding: 1}}}, // √(4² + 3²)
		graph.GlobalAvgPool{}, // 1/4
	}
	got := lnStretch(tree, []int{1, 4, 4}, map[string]float64{"a": 2, "b": 3, "c": 4})
	testkit.Near(t, "L", math.Exp(got), 7*5./4, 1e-12)
}

// At a constant input, a layer norm is the projection off the constant direction, times its scales over √eps.
func TestALayerNormsConstantIsReached(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, norm := range []graph.LayerNorm{{Name: "n", Eps: 0.01}, {Name: "n", Eps: 0.01, Whole: true}} {
			in := []int{3, 2, 2}
			m := build(t, s, in, nil, norm, graph.Flatten{})
			m.Weights["n.weight"] = m.Weights["n.weight"].Mul(-2)
			r := mustRun(t, s, Task{Settings: Settings{Gamma: 1}, Model: m, Train: labelled(s, m, 4)})
			nearLog(t, "L", r.Log10Lipschitz, 20)
			testkit.Near(t, "the stretch", stretch(m, s.Full(torch.Float64, 0.5, in...)), 20, 1e-9)
			if got := stretch(m, s.Randn(in...).Mul(0.05)); got > 20*reg.RoundingMargin || r.Bounds.Standard.Log10Explicit != nil {
				t.Errorf("it stretches by %g, with the bound %+v", got, r.Bounds.Standard)
			}
			wantNote(t, r, AssumptionNote, "layer normalisation")
		}
	})
}

func TestAnOperatorWithNoRuleIsRefusedByName(t *testing.T) {
	g, err := graph.New([]int{2})
	testkit.OK(t, err)
	_, err = g.Call(&graph.Foreign{Name: "softplus", Module: "head"}, []int{2}, g.Output())
	testkit.OK(t, err)
	testkit.Refused(t, checkRules(g), "the Lipschitz bound has no rule for the operator aten.softplus at head")
}
