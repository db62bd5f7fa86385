package bounds

import (
	"math"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

func TestAnExplicitFormIsProvenOrLeftOut(t *testing.T) {
	conv, head := graph.Conv{Name: "c", Out: 2, Kernel: 3, Stride: 1}, models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2}}
	biased := conv
	biased.Bias = true
	for why, layers := range map[string]models.Sequence{
		"biases": {biased}, "a batch norm's shift": {conv, graph.BatchNorm{Name: "bn"}}, "silu": {conv, graph.Activation("silu")},
		"concatenated": {models.Concat{{conv}, {graph.MaxPool{Kernel: 3, Stride: 1}}}}, "response normalisation": {conv, graph.LRN{Size: 2, K: 1}},
	} {
		testkit.Run(t, func(s *torch.Session) {
			m := build(t, s, []int{1, 6, 6}, nil, append(layers, head...)...)
			if shift := m.Weights["bn.bias"]; shift != nil {
				shift.Set(shift.Add(1))
			}
			r := mustRun(t, s, Task{Model: m, Train: labelled(s, m, 4), Attack: pgd(attacks.L2, 0)})
			if r.Bounds.Standard.Log10Explicit != nil || r.Bounds.Robust.Log10Explicit != nil {
				t.Errorf("with %s there is an explicit form", why)
			}
			wantNote(t, r, AssumptionNote, why, "explicit forms are left out")
			if why == "concatenated" {
				wantNote(t, r, EstimateNote, "bounds the stacked operator's from above")
			}
		})
	}
}

// A 3×3 max pool of stride 1 can stretch a distance threefold, and so enters as a layer of norm 3 would.
func TestAnOverlappingPoolEntersTheExplicitForm(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		head := models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2}}
		plain := build(t, s, []int{1, 6, 6}, nil, head...)
		pooled := plain.With(nil)
		pooled.Architecture.Layers = append(models.Sequence{graph.MaxPool{Kernel: 3, Stride: 1, Padding: 1}}, head...)
		run := func(m *models.Model) *Report {
			return mustRun(t, s, Task{Settings: Settings{Gamma: 1}, Model: m, Train: labelled(s, m, 4)})
		}
		r := run(pooled)
		nearLog(t, "the ratio", new(*r.Bounds.Standard.Log10Explicit-*run(plain).Bounds.Standard.Log10Explicit), 3)
		wantNote(t, r, AssumptionNote, "overlapping pools")
	})
}

func TestBranchesCombineInRVAsInTheLipschitzBound(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Targets = []*models.Model{build(t, s, []int{1, 1, 2}, map[string][]float32{"u.weight": {3, 0, 0, 0}, "v.weight": {5, 0, 0, 0}},
			graph.Flatten{}, models.Sum{{graph.Linear{Name: "u", Out: 2}}, {graph.Linear{Name: "v", Out: 2}}})}
		// Each matrix's (2,1) norm is its spectral norm, so the capacity is (1 + 1)^(3/2).
		nearLog(t, "R_V", mustRun(t, s, task).Transfer.Log10RV, (3+5)*math.Pow(2, 1.5))
	})
}

func TestTheorem3NeedsSmoothActivations(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.L2, 0.01)
		wantNote(t, mustRun(t, s, task), AssumptionNote, "Theorem 3", "smooth activations", "ReLU")
		task.Model.Architecture.Layers[2] = graph.Activation("tanh")
		if r := mustRun(t, s, task); noted(r, AssumptionNote, "Theorem 3") {
			t.Errorf("tanh is smooth: %v", r.Notes)
		}
	})
}

func TestAModelThatIsNotRobustIsCalledSo(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.Linf, 1)
		r := mustRun(t, s, task)
		if wantNote(t, r, UndefinedNote, "not robust", "100.0%"); noted(r, UndefinedNote, "Check the data") {
			t.Errorf("the data is blamed: %v", r.Notes)
		}
	})
}

// The steepest slopes are found on a grid, by autograd.
func TestActivationsHaveTheirTrueSlopes(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n = 80_001
		for _, name := range append(graph.Activations(), "leaky_relu:-3") {
			a := graph.Activation(name)
			m := build(t, s, []int{1, 1, n}, nil, a, graph.Flatten{})
			x := s.Arange(n).To(torch.Float64).Sub(n/2).Div(1e4).Reshape(1, 1, 1, n).Variable()
			slope := torch.Grad(m.Forward(x, graph.Evaluation, torch.Float64).Sum(), x)[0].Abs().Max().Item()
			if constant := math.Exp(lnStretch(a, m.Architecture.Input, nil)); !(slope <= constant*reg.RoundingMargin && slope > constant-1e-6) {
				t.Errorf("%s has the slope %.8f, and the constant %.8f", a, slope, constant)
			}
		}
	})
}
