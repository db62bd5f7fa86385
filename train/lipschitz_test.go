package train_test

import (
	"errors"
	"math"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// marginTask has every layer of a Lipschitz network.
func marginTask(s *torch.Session) train.Task {
	a := models.Architecture{Input: []int{1, 8, 8}, Layers: models.Sequence{
		graph.PixelUnshuffle{Factor: 2}, graph.Conv{Name: "mix", Out: 8, Kernel: 1, Stride: 1, Bias: true, Constraint: graph.Orthogonal},
		graph.MaxMin{}, graph.Shift{}, graph.CPL{Name: "cpl", Hidden: 8, Kernel: 3}, graph.DCT{Frequencies: 2}, graph.Flatten{},
		graph.Linear{Name: "hidden", Out: 8, Constraint: graph.Orthogonal}, graph.MaxMin{},
		graph.Linear{Name: "head", Out: 2, Bias: true, Constraint: graph.UnitRows},
	}}
	s.Seed(1)
	return train.Task{
		Settings: train.Settings{Objective: "margin", Epochs: 5, BatchSize: 16},
		Model:    models.New(s, a, models.Normalization{Mean: []float64{0.5}, Std: []float64{1}}), Images: stripes(129, 1),
		Attack: attacks.Settings{Name: "pgd", Norm: attacks.L2, Eps: &attacks.Size{Value: 0.3}},
	}
}

func TestMarginTrainingGivesA1LipschitzNetworkThatIsCertified(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := marginTask(s)
		task.Options = option.Values{"ema": 0.5, "sam": 0.01}
		m := run(t, s, task).Final
		out, err := certify.Task{Settings: certify.Settings{Method: certify.Lipschitz, Eps: task.Attack.Eps}, Model: m}.Run(t.Context(), s, stripes(200, 3))
		testkit.OK(t, err)
		testkit.Near(t, "the constant", *out.Lipschitz, 1, 1e-5)
		testkit.Near(t, "the least singular value", reg.SingularValues(m.Weights["hidden.weight"]).Min().Item(), 1, 1e-5)
		testkit.AllNear(t, "the rows' lengths", m.Weights["head.weight"].Norm(2, 1), []float64{1, 1}, 1e-6)
		if out.CertifiedAccuracy < 0.9 {
			t.Errorf("only %g are certified", out.CertifiedAccuracy)
		}
	})
}

// line is a network on one pixel. Its logits are ±(x − θ)/std, and its rows are 2 apart.
func line(s *torch.Session, theta float32) *models.Model {
	a := models.Architecture{Input: []int{1, 1, 1}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "head", Out: 2, Bias: true, Constraint: graph.UnitRows}}}
	return models.Assemble(s, a, models.Normalization{}, models.Weights{
		"head.weight": torch.New(s, []float32{-1, 1}, 2, 1), "head.bias": torch.New(s, []float32{theta, -theta}),
	})
}

func TestTheMarginLossHasItsClosedForm(t *testing.T) {
	for _, saturation := range []float64{0, 0.5} {
		testkit.Run(t, func(s *torch.Session) {
			task := train.Task{
				Settings: train.Settings{Objective: "margin", Epochs: 1, Options: option.Values{"margin_scale": 1.5, "margin_temperature": 0.4, "margin_saturation": saturation}},
				Model:    line(s, 0.5), Images: &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}, Floats: []float32{0.5}, Labels: []int{1}},
				Attack: attacks.Settings{Name: "pgd", Norm: attacks.L2, Eps: &attacks.Size{Value: 0.1}},
			}
			task.Model.Normalization = models.Normalization{Mean: []float64{0}, Std: []float64{0.5}}
			want := math.Log1p(math.Exp((-1 + 1.5*0.1*2*2) / 0.4)) // The gap is 1, and L is 2.
			if saturation > 0 {
				want = -math.Expm1(-saturation*want) / saturation
			}
			testkit.Near(t, "the loss", run(t, s, task).History[0].Loss, want, 1e-6)
		})
	}
}

func TestLipschitzRunsResumeWithTheSameBits(t *testing.T) {
	for _, dataFree := range []*train.DataFree{nil, {KLWeight: 1}} {
		testkit.Run(t, func(s *torch.Session) {
			task := marginTask(s)
			task.DataFree, task.Options = dataFree, option.Values{"translate": 1, "flip": 0.5, "margin_saturation": 0.5}
			unbroken, stop := run(t, s, task), errors.New("stop")
			task.StateFile, task.Log = filepath.Join(t.TempDir(), "state"), func(train.Record) error { return stop }
			for range task.Epochs {
				if _, err := task.Run(t.Context(), s); !errors.Is(err, stop) {
					t.Fatal(err)
				}
			}
			resumed := run(t, s, task)
			if !sameBits(resumed.Final, unbroken.Final) || dataFree != nil && *resumed.LogRatio != *unbroken.LogRatio {
				t.Errorf("data-free %v: the resumed run differs", dataFree)
			}
			if len(resumed.Final.Weights) != len(task.Model.Weights) {
				t.Errorf("the model has %d tensors, not %d", len(resumed.Final.Weights), len(task.Model.Weights))
			}
		})
	}
}

func TestMarginAndClippingRefuseEachOthersNetworks(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := marginTask(s)
		task.Beta = 1
		_, err := task.Run(t.Context(), s)
		testkit.Refused(t, err, "conv at mix", "beta")
		task.Beta, task.Model = 0, smallTask(s).Model
		_, err = task.Run(t.Context(), s)
		testkit.Refused(t, err, "margin", "conv at conv", "lip-mlp")
	})
}

// Whatever the gradient's singular values, Muon's first step has its singular vectors, and values near the rate.
func TestMuonStepsAlongTheGradientsSingularVectors(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 8, 8}, Layers: models.Sequence{
			graph.Flatten{}, graph.Linear{Name: "hidden", Out: 4}, graph.Linear{Name: "head", Out: 2},
		}}
		m, gradient := models.New(s, a, models.Normalization{}), s.Randn(4, 64).Mul(torch.New(s, []float32{1, 2, 4, 8}, 4, 1))
		after := run(t, s, train.Task{
			Settings: train.Settings{Optimizer: "muon", Epochs: 1}, Model: m, Images: stripes(8, 1),
			Hooks: []train.Hook{{Gradients: func(all []*torch.Tensor) { all[0] = gradient }}},
		}).Final
		step := func(key string) *torch.Tensor { return m.Weights[key].Sub(after.Weights[key]).Div(0.02) }
		svd := s.Call("linalg_svd", gradient, false)
		inBasis := svd[0].Permute(1, 0).MatMul(step("hidden.weight")).MatMul(svd[2].Permute(1, 0))
		diagonal := s.Call("diagonal", inBasis)[0]
		testkit.AllNear(t, "the step's singular values", diagonal, []float64{0.95, 0.95, 0.95, 0.95}, 0.3)
		testkit.Near(t, "its length outside those", step("hidden.weight").Norm(2).Item(), diagonal.Norm(2).Item(), 1e-3)
		testkit.Near(t, "Adam's step on the head", step("head.weight").Abs().Max().Item(), 0.1, 1e-3)
	})
}
