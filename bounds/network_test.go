package bounds

import (
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// plain is a network that the theorems hold for: ReLU layers without biases.
func plain(t testkit.T, s *torch.Session) *models.Model {
	return build(t, s, []int{2, 5, 5}, nil,
		graph.Conv{Name: "conv1", Out: 3, Kernel: 3, Stride: 1, Padding: 1}, graph.ReLU,
		graph.Conv{Name: "conv2", Out: 4, Kernel: 3, Stride: 2, Padding: 1}, graph.ReLU,
		graph.Flatten{}, graph.Linear{Name: "fc", Out: 3})
}

func TestPhiIgnoresRescalingBetweenLayers(t *testing.T) {
	check(t, 50, func(t *rapid.T, s *torch.Session) {
		s.Seed(draw(t, "seed", 0, 1000))
		m, c := plain(t, s), math.Pow(10, float64(draw(t, "power", -12, 12)))
		rescaled := m.With(models.Weights{"conv1.weight": m.Weights["conv1.weight"].Mul(c), "conv2.weight": m.Weights["conv2.weight"].Div(c)})
		convention := rapid.SampledFrom([]Convention{Operator, Kernel}).Draw(t, "convention")
		testkit.Near(t, "log10 Φ", *Log10Phi(rescaled, convention), *Log10Phi(m, convention), 1e-5)
	})
}

// Lemma 6: if ‖Uᵢ‖ ≤ ‖Wᵢ‖/d, a margin moves by at most 2e·‖x‖·∏‖Wᵢ‖·Σ‖Uᵢ‖/‖Wᵢ‖,
// and the least margin over points within ε by as much with ‖x‖ + ε.
func TestLemma6(t *testing.T) {
	check(t, 50, func(t *rapid.T, s *torch.Session) {
		s.Seed(draw(t, "seed", 0, 1000))
		m := plain(t, s)
		n, _ := measured(t, s, m, Operator)
		changed, relative := models.Weights{}, 0.0
		for i, u := range n.matrices {
			share := rapid.Float64Range(0, 1).Draw(t, "share") / float64(len(n.matrices))
			w := u.weight // a change along W itself comes nearest to the limit
			u.weight = s.Randn(w.Shape()...).To(torch.Float64).AddScaled(w, float64(draw(t, "along", 0, 100)))
			changed[u.Name+".weight"] = w.AddScaled(u.weight, share*n.layers[i].Spectral/u.upper(Operator))
			relative += share
		}
		const eps = 0.5
		x, y := s.Rand(1, 2, 5, 5), s.Full(torch.Int64, 0, 21)
		points := torch.Cat(0, x, attacks.Ball{Norm: attacks.L2, Eps: eps}.Sample(x.Expand(20, 2, 5, 5))).To(torch.Float64)
		before := attacks.Margin(n.Forward(points, graph.Evaluation, torch.Float64), y)
		after := attacks.Margin(n.With(changed).Forward(points, graph.Evaluation, torch.Float64), y)
		rate := 2 * math.E * math.Exp(n.terms(estimated).lnProduct()) * relative
		testkit.Near(t, "the margin", after.Select(0, 0).Item(), before.Select(0, 0).Item(), rate*x.Norm(2).Item()+1e-15)
		testkit.Near(t, "the robust margin", after.Min().Item(), before.Min().Item(), rate*(x.Norm(2).Item()+eps)+1e-15)
	})
}

func TestConcatenatedBranchesAreOneTerm(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := func(name string) graph.Conv { return graph.Conv{Name: name, Out: 1, Kernel: 1, Stride: 1} }
		m := build(t, s, []int{1, 2, 2}, map[string][]float32{"a.weight": {2}, "b.weight": {-4}, "c.weight": {0}},
			models.Concat{{conv("a")}, {conv("b")}, {conv("c")}, {graph.MaxPool{Kernel: 3, Stride: 1, Padding: 1}}, {}}, graph.Flatten{})
		n, lnL := measured(t, s, m, Operator)
		terms := n.terms(estimated)
		if len(terms) != 1 || terms[0].name != "a+b+c" || terms[0].units != 20 {
			t.Fatalf("got %+v", terms)
		}
		// Each conv is a multiple of the 4×4 identity; the pool's constant is 2, and the identity's 1.
		testkit.Near(t, "spectral", math.Exp(terms[0].lnSpectral), math.Sqrt(4+16+4+1), 1e-9)
		testkit.Near(t, "Frobenius", math.Exp(terms[0].lnFrobenius), math.Sqrt(4*4+4*16), 1e-9)
		testkit.Near(t, "(2,1)", math.Exp(terms[0].lnNorm21), 4*2+4*4, 1e-9)
		testkit.Near(t, "L", math.Exp(lnL), 5, 1e-7)
	})
}

func TestDeepProductsDoNotOverflow(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		layers, weights := models.Sequence{graph.Flatten{}}, map[string][]float32{}
		for i := range 40 {
			layers = append(layers, graph.Linear{Name: fmt.Sprint("fc", i), Out: 2}, graph.Activation("tanh"))
			weights[fmt.Sprint("fc", i, ".weight")] = []float32{1e20, 0, 0, 1e20}
		}
		m := build(t, s, []int{1, 1, 2}, weights, layers...)
		r := mustRun(t, s, Task{Settings: Settings{Gamma: 1}, Model: m, Targets: []*models.Model{m}, Train: labelled(s, m, 4)})
		testkit.Near(t, "log10 Φ", *r.Log10Phi, 1600+math.Log10(80), 1e-5)
		testkit.Near(t, "log10 L", *r.Log10Lipschitz, 800, 1e-5)
		if *r.Bounds.Standard.Log10Order < 800 || !*r.Bounds.Standard.Vacuous || *r.Transfer.Log10Order < 1600 {
			t.Errorf("got %+v and %+v", r.Bounds.Standard, r.Transfer)
		}
		wantNote(t, r, UndefinedNote, "a path norm that overflows")
	})
}

func TestPhiTakesAConventionAsSettingsDo(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 4, 4}, Layers: models.Sequence{graph.Conv{Name: "c", Out: 2, Kernel: 3, Stride: 1}, graph.Flatten{}}}
		m := models.Assemble(s, a, models.Normalization{}, models.Weights{"c.weight": s.Full(torch.Float32, 1, 2, 1, 3, 3)})
		// With one layer Φ is ‖W‖_F²: 18 ones, at each of four places.
		testkit.Near(t, "as an operator", *Log10Phi(m, "Operator"), math.Log10(72), 1e-6)
		testkit.Near(t, "as a kernel", *Log10Phi(m, "Kernel"), math.Log10(18), 1e-6)
		if phi := Log10Phi(m, "matrix"); phi != nil {
			t.Errorf("an unknown convention gives %g", *phi)
		}
	})
}
