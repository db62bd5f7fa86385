package train

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// onePixel returns a task whose images are one pixel of class 0, under L∞ FGM at
// ε = 0.1. Its model gives class 0 the margin 10(x − 0.5), and hardly learns.
func onePixel(s *torch.Session, pixel float32, n int) Task {
	a := models.Architecture{Input: []int{1, 1, 1}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "out", Out: 2, Bias: true}}}
	return Task{
		Settings: Settings{Epochs: 1, Optimizer: "sgd", LR: 1e-20},
		Model: models.Assemble(s, a, models.Normalization{}, models.Weights{
			"out.weight": torch.New(s, []float32{10, 0}, 2, 1), "out.bias": torch.New(s, []float32{-5, 0}),
		}),
		Images: &data.Images{Shape: a.InputShape(), Floats: slices.Repeat([]float32{pixel}, n), Labels: make([]int, n)},
		Attack: attacks.Settings{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}},
	}
}

// lossAt is the cross-entropy of two classes at a margin.
func lossAt(margin float64) float64 { return math.Log1p(math.Exp(-margin)) }

func TestObjectivesMatchTheirClosedForms(t *testing.T) {
	for name, c := range map[string]struct {
		pixel  float32
		change func(*Task)
		want   float64
	}{
		"plain":            {0.7, func(*Task) {}, lossAt(1)},
		"mixture":          {0.7, func(t *Task) { t.Objective = "mixture" }, (lossAt(2) + lossAt(1)) / 2},
		"true labels":      {0.3, func(*Task) {}, lossAt(-3)},
		"predicted labels": {0.3, func(t *Task) { t.PredictedLabels = true }, lossAt(-1)},
		// ε is in pixel units, so the margin 10((x − 0.5)/0.25 − 0.5) falls from 3 to −1.
		"normalised": {0.7, func(t *Task) {
			t.Model = models.Assemble(t.Model.Weights["out.bias"].Session(), t.Model.Architecture,
				models.Normalization{Mean: []float64{0.5}, Std: []float64{0.25}}, t.Model.Weights)
		}, lossAt(-1)},
		// From even odds, a step either way gives a KL of ln cosh(1/2).
		"trades": {0.5, func(t *Task) {
			t.Objective, t.Attack.Name = "trades", "pgd"
		}, math.Ln2 + 6*math.Log(math.Cosh(0.5))},
		// A start in ±ε and a step of 2ε always end at the ball's edge.
		"a random start": {0.7, func(t *Task) { t.Attack.RandomStart, t.Attack.StepSize = true, &attacks.Size{Value: 0.2} }, lossAt(1)},
	} {
		testkit.Run(t, func(s *torch.Session) {
			task := onePixel(s, c.pixel, 4)
			c.change(&task)
			result, err := task.Run(t.Context(), s)
			testkit.OK(t, err)
			testkit.Near(t, name, result.History[0].Loss, c.want, 1e-5)
		})
	}
}

// With p = σ(a) and q = σ(b), ∂KL/∂a = p(1−p)(a−b) and ∂KL/∂b = q − p.
func TestTradesLearnsThroughBothImages(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const a, b, weight = 2.0, 0.5, 3.0
		clean, attacked := torch.New(s, []float32{a, 0}, 1, 2).Variable(), torch.New(s, []float32{b, 0}, 1, 2).Variable()
		identity := func(x *torch.Tensor) *torch.Tensor { return x }
		o, _ := objectives.Find("trades")
		losses, _ := o.New(Settings{Options: option.Values{"trades_weight": weight}}, nil).Loss(Batch{Forward: identity, Clean: clean, Attacked: attacked, Labels: s.Arange(1)})
		gradients := torch.Grad(losses.Sum(), clean, attacked)
		p, q := 1/(1+math.Exp(-a)), 1/(1+math.Exp(-b))
		byA, byB := p-1+weight*p*(1-p)*(a-b), weight*(q-p)
		testkit.AllNear(t, "gradients", torch.Cat(0, gradients...), []float64{byA, -byA, byB, -byB}, 1e-6)
	})
}

func TestEpsWarmsUpBatchByBatch(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := onePixel(s, 0.7, 4)
		task.Epochs, task.BatchSize, task.EpsWarmup, task.StopLoss = 5, 2, 2, 10
		result, err := task.Run(t.Context(), s)
		testkit.OK(t, err)
		want := []float64{(lossAt(1.75) + lossAt(1.5)) / 2, (lossAt(1.25) + lossAt(1)) / 2, lossAt(1)}
		if len(result.History) != len(want) {
			t.Fatalf("%d epochs ran; the stop loss should end the first after the warm-up", len(result.History))
		}
		for i, e := range result.History {
			testkit.Near(t, "loss", e.Loss, want[i], 1e-5)
		}
	})
}

func TestCollapseIsSeenWithoutValidationImages(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := onePixel(s, 0.7, 20)
		result, err := task.Run(t.Context(), s)
		testkit.OK(t, err)
		if result.CollapsedAt != 0 || *result.History[0].PGDAccuracy != 1 {
			t.Errorf("a linear model collapsed: %+v", result.Record)
		}

		// The margin |x − 0.75| − 0.03 has a well, which one step of 0.1 leaps.
		a := task.Model.Architecture
		a.Layers = models.Sequence{graph.Flatten{}, graph.Linear{Name: "sides", Out: 2, Bias: true}, graph.ReLU, a.Layers[1]}
		task.Model = models.Assemble(s, a, models.Normalization{}, models.Weights{
			"sides.weight": torch.New(s, []float32{1, -1}, 2, 1), "sides.bias": torch.New(s, []float32{-0.75, 0.75}),
			"out.weight": torch.New(s, []float32{1, 1, 0, 0}, 2, 2), "out.bias": torch.New(s, []float32{-0.03, 0}),
		})
		result, err = task.Run(t.Context(), s)
		testkit.OK(t, err)
		if result.CollapsedAt != 1 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], "100% under its own attack but 0% under pgd") {
			t.Errorf("the collapse went unseen: %+v", result.Record)
		}
	})
}

func TestObjectivesThatCannotTakeEffectAreRefused(t *testing.T) {
	eps := &attacks.Size{Value: 1}
	pgd := attacks.Settings{Name: "pgd", Eps: eps}
	for want, err := range map[string]error{
		`unknown objective "trade"`:         Settings{Objective: "trade"}.ValidateWith(pgd),
		"no setting of the objective plain": Settings{Options: option.Values{"trades_weight": 1}}.ValidateWith(pgd),
		"no use for predicted labels":       Settings{Objective: "trades", PredictedLabels: true}.ValidateWith(pgd),
		"does not fit in a run of 3":        Settings{Epochs: 3, EpsWarmup: 4}.ValidateWith(pgd),
		"no attack is named":                Settings{Objective: "mixture"}.ValidateWith(attacks.Settings{}),
		"no eps to warm up":                 Settings{EpsWarmup: 1}.ValidateWith(attacks.Settings{Name: "spatial"}),
		"its own loss":                      Settings{Objective: "trades"}.ValidateWith(attacks.Settings{Name: "auto", Eps: eps}),
	} {
		testkit.Refused(t, err, want)
	}
}
