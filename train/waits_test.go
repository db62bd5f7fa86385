package train_test

import (
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// A step that waits for the device leaves a GPU idle, and cannot be a CUDA graph.
func TestStepsNeverWaitForTheDevice(t *testing.T) {
	var options option.Values
	for _, key := range []string{"label_smoothing", "cutmix", "ema", "sam", "awp", "gradient_penalty"} {
		options = options.With(key, 0.1)
	}
	for _, objective := range []string{"plain", "trades"} {
		testkit.Run(t, func(s *torch.Session) {
			waits := func(batchSize int) int {
				task := train.Task{
					Settings: train.Settings{Epochs: 1, BatchSize: batchSize, Augment: true, Objective: objective, Options: options},
					Model:    parity.Case{Arch: "alexnet", Width: 0.125}.Model(t, s), Images: parity.Images(),
					Attack: attacks.Settings{Name: "pgd", Eps: &attacks.Size{Value: 0.5}, Steps: 2, RandomStart: true},
				}
				if objective == "trades" {
					task.Model, task.Images = normedTask(s).Model, stripes(6, 1)
				}
				// The waits of clipping's last, converged norms depend on the weights, so they are left out.
				clear(task.Images.Labels) // With one class, nothing looks for a collapse either.
				before, after := s.Waits(), 0
				task.Beta, task.Log = 1, func(train.Record) error { after = s.Waits(); return nil }
				_, err := task.Run(t.Context(), s)
				testkit.OK(t, err)
				return after - before
			}
			if one, six := waits(6), waits(1); one == 0 || one != six {
				t.Errorf("%s: an epoch of one step waits %d times, and one of six %d", objective, one, six)
			}
		})
	}
}
