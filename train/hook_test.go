package train_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// The average keeps a share of itself at each step, and is what is saved.
func init() {
	train.RegisterRegulariser(train.Regulariser{Name: "test_average", New: func(keep float64, m *models.Model) train.Hook {
		average := models.Weights{}
		for key, w := range m.Weights {
			average[key] = w.Clone()
		}
		return train.Hook{
			State:        average,
			FinalWeights: func(w models.Weights) { maps.Copy(w, average) },
			AfterStep: func(weights models.Weights) {
				for key, w := range weights {
					average[key].CopyFrom(average[key].Mul(keep).AddScaled(w, 1-keep))
				}
			},
		}
	}})
	train.RegisterObjective(train.Objective{Name: "test-constant", Options: []option.Spec{{Key: "test_level", Default: 2.0}}, New: func(c train.Settings, _ *models.Model) train.Hook {
		return train.Hook{Loss: func(b train.Batch) (_, _ *torch.Tensor) {
			logits := b.Forward(b.Clean)
			return logits.Sum().Mul(0).Add(option.Get[float64](c.Options, "test_level")), logits
		}}
	}})
}

func TestAHooksStateCarriesOn(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		plain := run(t, s, task)
		task.Options = task.Options.With("test_average", 0.9)
		unbroken, stop := run(t, s, task), errors.New("stop")
		task.StateFile, task.Log = filepath.Join(t.TempDir(), "state"), func(train.Record) error { return stop }
		if _, err := task.Run(t.Context(), s); !errors.Is(err, stop) {
			t.Fatal(err)
		}
		task.Log = nil
		if !sameBits(run(t, s, task).Final, unbroken.Final) || sameBits(plain.Final, unbroken.Final) {
			t.Error("the average was lost, or never taken")
		}
	})
}

func TestAnObjectiveAndAPenaltyMakeTheLoss(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Objective, task.Options = "Test_Constant", option.Values{}.With("test_level", "1/4")
		task.Hooks = []train.Hook{{Penalty: func(train.Batch, *torch.Tensor) *torch.Tensor { return s.Full(torch.Float32, 1) }}}
		task.Hooks[0].AfterEpoch = func(_ context.Context, e *train.Epoch, _ func() *models.Model) error {
			e.Measures["twice"] = 2 * e.Loss
			return nil
		}
		testkit.Near(t, "twice the loss", run(t, s, task).History[0].Measures["twice"], 2.5, 1e-6)
		task.Objective = ""
		_, err := task.Run(t.Context(), s)
		testkit.Refused(t, err, "test_level", "objective plain")
	})
}
