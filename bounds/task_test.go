package bounds

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestEveryBuiltInNetworkHasBounds(t *testing.T) {
	for _, arch := range []string{"alexnet", "inception", "mlp", "resnet18", "vgg11"} {
		t.Run(arch, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				a, err := models.Spec{Arch: arch, Width: 1. / 32}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 3)
				testkit.OK(t, err)
				m := models.New(s, a, models.Normalization{})
				r := mustRun(t, s, Task{
					Model: m, Initial: models.New(s, a, models.Normalization{}), Targets: []*models.Model{m},
					Train: labelled(s, m, 3), Test: labelled(s, m, 2), Attack: pgd(attacks.L2, 1e-3),
				})
				if r.Bounds.Standard.Log10Order == nil || r.Transfer.Log10Order == nil || r.Bracket == nil {
					t.Fatalf("values are missing: %v", r.Notes)
				}
				for _, l := range r.Layers {
					if !(l.Spectral <= l.SpectralUpper && l.Spectral <= l.Frobenius*(1+1e-9) && l.Frobenius <= l.Norm21) {
						t.Errorf("the norms are out of order: %+v", l)
					}
				}
				testkit.Near(t, "Log10Phi", *Log10Phi(m, ""), *r.Log10Phi, 1e-3)
				wantNote(t, r, VacuousNote, "standard")
			})
		})
	}
}

func TestAZeroLayerIsExplained(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Model.Weights["b.weight"] = task.Model.Weights["b.weight"].ZerosLike()
		task.Gamma, task.Attack, task.Targets, task.Initial = 1, pgd(attacks.L2, 0.1), []*models.Model{task.Model}, task.Model
		r := mustRun(t, s, task)
		if r.Log10Phi != nil || r.Bounds.Robust.Log10Order != nil || r.Transfer.Log10Order != nil || Log10Phi(task.Model, Operator) != nil {
			t.Errorf("got %+v", r)
		}
		wantNote(t, r, UndefinedNote, "weights of b are all zero", "Φ")
		wantNote(t, r, UndefinedNote, "target 1", "R_V")
		wantNote(t, r, UndefinedNote, "κ = 0")
		wantNote(t, r, UndefinedNote, "a product of norms that is 0")
	})
}

func TestNoPositiveMarginIsExplained(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Train.Labels, task.Test, task.Attack = []int{1, 1, 0}, nil, pgd(attacks.L2, 0.1)
		r := mustRun(t, s, task)
		if r.Gamma != nil || r.Bounds.Standard.Log10Order != nil || r.Bounds.Robust.Vacuous != nil || r.Measures[0].Log10 != nil || r.Log10Phi == nil {
			t.Errorf("got %+v", r)
		}
		wantNote(t, r, UndefinedNote, "classifies no training image correctly", "standard, robust and FGM")
		wantNote(t, r, UndefinedNote, "test images")
	})
}

func TestAGapBetweenOtherClassesIsPointedOut(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		if r := mustRun(t, s, task); noted(r, EstimateNote, "different classes") {
			t.Errorf("both splits have both classes: %v", r.Notes)
		}
		task.Train = task.Train.First(2)
		wantNote(t, mustRun(t, s, task), EstimateNote, "1 in training and 2 in test")
	})
}

func TestOneImageHasNoExplicitForm(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Train, task.Targets = task.Train.First(1), []*models.Model{task.Model}
		wantNote(t, mustRun(t, s, task), UndefinedNote, "m − 1")
	})
}

func TestALayerWithNoConstantGivesNoCertificate(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, []int{2, 2, 2}, nil, graph.LRN{Size: 3, Alpha: 1, Beta: 1}, graph.Flatten{}, graph.Linear{Name: "fc", Out: 2})
		r := mustRun(t, s, Task{Model: m, Train: labelled(s, m, 4)})
		if r.Bracket != nil || r.Log10Lipschitz != nil {
			t.Errorf("got %+v", r)
		}
		wantNote(t, r, UndefinedNote, "nothing is certified")
	})
}

func TestBadTasksAreRefused(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		spoilt := func(m *models.Model, value float64) *models.Model {
			return m.With(models.Weights{"b.weight": s.Full(torch.Float32, value, 2, 2)})
		}
		negative := build(t, s, []int{1, 1, 2}, map[string][]float32{"bn.running_var": {1, -1}},
			graph.Flatten{}, graph.Linear{Name: "a", Out: 2}, graph.BatchNorm{Name: "bn"})
		for want, spoil := range map[string]func(*Task){
			"b.weight holds NaN":           func(task *Task) { task.Model = spoilt(task.Model, math.NaN()) },
			"target 1: b.weight holds":     func(task *Task) { task.Targets = []*models.Model{spoilt(task.Model, math.Inf(1))} },
			"negative running variance":    func(task *Task) { task.Model = negative },
			"no conv or linear layer":      func(task *Task) { task.Model = build(t, s, []int{1, 1, 2}, nil, graph.Flatten{}) },
			"takes 2×5×5 images":           func(task *Task) { task.Model = plain(t, s) },
			"target 1 puts 2×5×5":          func(task *Task) { task.Targets = []*models.Model{plain(t, s)} },
			"the initial weights: the ten": func(task *Task) { task.Initial = plain(t, s) },
			"the label 7":                  func(task *Task) { task.Test.Labels[0] = 7 },
			"need training images":         func(task *Task) { task.Train = nil },
			"gamma -1":                     func(task *Task) { task.Gamma = -1 },
			"delta 5":                      func(task *Task) { task.Delta = 5 },
			"tau NaN":                      func(task *Task) { task.Tau = math.NaN() },
			`did you mean "kernel"`:        func(task *Task) { task.Convention = "kernal" },
		} {
			task := byHand(t, s)
			spoil(&task)
			_, err := task.Run(t.Context(), s)
			testkit.Refused(t, err, want)
		}
		if phi := Log10Phi(spoilt(byHand(t, s).Model, math.NaN()), Operator); phi != nil {
			t.Errorf("weights of NaN have log10 Φ = %g", *phi)
		}
	})
}

func TestAnInterruptEndsTheTask(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := byHand(t, s).Run(ctx, s); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

// BenchmarkVGG19 times all the layer norms of a full VGG-19, estimated and proven.
func BenchmarkVGG19(b *testing.B) {
	testkit.Run(b, func(s *torch.Session) {
		a, err := models.Spec{Arch: "vgg19"}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
		testkit.OK(b, err)
		m := models.New(s, a, models.Normalization{})
		for b.Loop() {
			s.Do(func() { measured(b, s, m, Operator) })
		}
	})
}
