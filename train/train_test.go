package train_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// stripes returns noisy 8×8 images whose class says which half is brighter.
func stripes(n int, seed uint64) *data.Images {
	random := rand.New(rand.NewPCG(seed, 0))
	images := &data.Images{Shape: data.Shape{Channels: 1, Height: 8, Width: 8}}
	for i := range n {
		images.Labels = append(images.Labels, i%2)
		for pixel := range 64 {
			images.Pixels = append(images.Pixels, uint8(random.IntN(180)+60*(pixel/32^i%2)))
		}
	}
	return images
}

// smallTask uses everything that has a state: batch norm, dropout, Adam,
// clipping, augmentation, a random attack and early stopping.
func smallTask(s *torch.Session) train.Task {
	a := models.Architecture{Input: []int{1, 8, 8}, Layers: models.Sequence{
		graph.Conv{Name: "conv", Out: 4, Kernel: 3, Stride: 2, Padding: 1, Bias: true}, graph.ReLU, graph.Flatten{},
		graph.Linear{Name: "hidden", Out: 8}, graph.BatchNorm{Name: "bn"}, graph.ReLU, graph.Dropout{P: 0.1},
		graph.Linear{Name: "out", Out: 2, Bias: true},
	}}
	s.Seed(1)
	return train.Task{
		Settings: train.Settings{Epochs: 4, BatchSize: 16, LR: 0.02, Augment: true},
		Model:    models.New(s, a, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.25}}),
		Images:   stripes(65, 1), Validation: stripes(40, 2), // the last batch has one image
		Attack: attacks.Settings{Name: "pgd", Eps: &attacks.Size{Value: 0.1}, Steps: 2, RandomStart: true},
		Beta:   1.2,
	}
}

func run(t *testing.T, s *torch.Session, task train.Task) *train.Result {
	t.Helper()
	result, err := task.Run(t.Context(), s)
	testkit.OK(t, err)
	return result
}

func sameBits(a, b *models.Model) bool {
	for key, w := range a.Weights {
		if !slices.Equal(w.Bytes(), b.Weights[key].Bytes()) {
			return false
		}
	}
	return true
}

func TestAnInterruptedRunEndsWithTheSameBits(t *testing.T) {
	for _, optimizer := range []string{"adam", "sgd"} {
		testkit.Run(t, func(s *torch.Session) {
			task := smallTask(s)
			task.Optimizer = optimizer
			unbroken := run(t, s, task)

			task.StateFile = filepath.Join(t.TempDir(), "state")
			for range 3 {
				ctx, interrupt := context.WithCancel(t.Context())
				task.Log = func(train.Record) error { interrupt(); return nil }
				if _, err := task.Run(ctx, s); !errors.Is(err, context.Canceled) {
					t.Fatalf("got %v, want an interruption", err)
				}
			}
			task.Log = nil
			resumed := run(t, s, task)
			if !sameBits(resumed.Final, unbroken.Final) || !sameBits(resumed.EarlyStopped, unbroken.EarlyStopped) || resumed.Best != unbroken.Best {
				t.Errorf("%s: the resumed run differs", optimizer)
			}
			task.Seed, task.StateFile = 1, ""
			if sameBits(run(t, s, task).Final, unbroken.Final) || !sameBits(task.Model, smallTask(s).Model) {
				t.Errorf("%s: the seed has no effect, or the starting model changed", optimizer)
			}
		})
	}
}

func TestEarlyStoppingKeepsTheBestValidatedEpoch(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Epochs = 8
		full := run(t, s, task)
		best := slices.MaxFunc(full.History, func(a, b train.Epoch) int {
			return int(math.Round(1e6 * (*a.ValidationAccuracy - *b.ValidationAccuracy)))
		})
		task.Epochs = best.Epoch
		if full.Best.Epoch != best.Epoch || !sameBits(full.EarlyStopped, run(t, s, task).Final) {
			t.Errorf("kept epoch %d, want the model of epoch %d", full.Best.Epoch, best.Epoch)
		}
	})
}

func TestSchedules(t *testing.T) {
	for schedule, want := range map[string][]float64{
		"constant": {0.02, 0.02, 0.02, 0.02},
		"step":     {0.02, 0.02, 0.002, 0.0002},
		"cosine":   {0.02, 0.01 + 0.01/math.Sqrt2, 0.01, 0.01 - 0.01/math.Sqrt2},
	} {
		testkit.Run(t, func(s *torch.Session) {
			task := smallTask(s)
			task.Schedule = schedule
			for i, epoch := range run(t, s, task).History {
				testkit.Near(t, schedule, epoch.LR, want[i], 1e-12)
			}
		})
	}
}

func TestBFloat16FollowsFloat32(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Epochs, task.LR = 1, 0.001
		exact := run(t, s, task).History[0].Loss
		task.BFloat16 = true
		rounded := run(t, s, task)
		testkit.Near(t, "the loss", rounded.History[0].Loss, exact, 0.02)
		if rounded.History[0].Loss == exact || rounded.Final.Weights["conv.weight"].DType() != torch.Float32 {
			t.Error("bf16 had no effect, or reached the stored weights")
		}
	})
}

func TestTroubleIsReported(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Optimizer, task.LR, task.Beta = "sgd", 1e30, 0
		if _, err := task.Run(t.Context(), s); err == nil || !strings.Contains(err.Error(), "diverged in epoch 1") {
			t.Errorf("got %v, want divergence", err)
		}

		task = smallTask(s)
		task.Model.Weights["out.bias"] = torch.New(s, []float32{100, 0})
		if r := run(t, s, task); !r.Collapsed || !r.BestCollapsed || !strings.Contains(strings.Join(r.Warnings, " "), "one class") {
			t.Errorf("constant predictions went unseen: %+v", r.Record)
		}

		task.StateFile = filepath.Join(t.TempDir(), "state")
		testkit.OK(t, os.WriteFile(task.StateFile, []byte("cut short"), 0o666))
		_, err := task.Run(t.Context(), s)
		testkit.Refused(t, err, task.StateFile, "delete it")
	})
}

func TestSettingsWithNoEffectAreRefused(t *testing.T) {
	for cause, settings := range map[string]train.Settings{
		"momentum is a setting": {Momentum: new(0.5)},
		"milestones and decay":  {Milestones: []int{3}},
		`did you mean "adam"`:   {Optimizer: "adan"},
		"not negative":          {LR: -1},
	} {
		_, err := settings.Resolve()
		testkit.Refused(t, err, cause)
	}
}

func TestImagesThatDoNotFitAreRefused(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for cause, spoil := range map[string]func(*train.Task){
			"no images":           func(task *train.Task) { task.Images = nil },
			"data's are 1×7×7":    func(task *train.Task) { task.Images.Shape = data.Shape{Channels: 1, Height: 7, Width: 7} },
			"negative label -100": func(task *train.Task) { task.Images.Labels[0] = -100 }, // which cross-entropy would skip
			"has the label 2":     func(task *train.Task) { task.Validation.Labels[0] = 2 },
		} {
			task := smallTask(s)
			spoil(&task)
			_, err := task.Run(t.Context(), s)
			testkit.Refused(t, err, cause)
		}
	})
}

func residentMB(t *testing.T) float64 {
	statm, err := os.ReadFile("/proc/self/statm")
	testkit.OK(t, err)
	var size, pages float64
	_, err = fmt.Sscan(string(statm), &size, &pages)
	testkit.OK(t, err)
	return pages * float64(os.Getpagesize()) / 1e6
}

// A leak of one batch a step would add 30 MB, and of each step's handles about 50 MB.
func TestMemoryIsFlatOver2000Steps(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Images, task.BatchSize, task.Epochs, task.Attack.Steps = stripes(6400, 1), 64, 22, 1
		var resident []float64
		task.Log = func(train.Record) error {
			resident = append(resident, residentMB(t))
			return nil
		}
		run(t, s, task)
		t.Logf("resident memory: %.1f MB after 200 steps, %.1f MB after 2,200", resident[1], resident[21])
		if growth := resident[21] - resident[1]; growth > 8 {
			t.Errorf("resident memory grew by %.1f MB", growth)
		}
	})
}

// Under operator clipping each of a dozen convs shrinks the signal, and the biases alone are left.
func TestACollapseIsToldAtOnce(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a, err := models.Spec{Arch: "inception", Width: 0.1}.Build(parity.Images().Shape, 3)
		testkit.OK(t, err)
		s.Seed(0)
		told := errors.New("told")
		task := train.Task{Model: models.New(s, a, parity.Normalization), Images: parity.Images(), Beta: 1, Log: func(r train.Record) error {
			if text := fmt.Sprint(r.Warnings); !strings.Contains(text, "one class") || !strings.Contains(text, "`clip_kernel`, `bias` false") {
				t.Errorf("after the first epoch the warnings are %s", text)
			}
			return told
		}}
		if _, err := task.Run(t.Context(), s); !errors.Is(err, told) {
			t.Fatal(err)
		}
	})
}
