package train_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

// steps is what testdata/make.py wrote.
type steps struct {
	Weights map[string][]float32
	Pixels  [2][]int
	Runs    map[string]struct{ Losses, Logits []float64 }
}

func readSteps(t *testing.T) (all steps) {
	text, err := os.ReadFile("testdata/steps.json")
	testkit.OK(t, errors.Join(err, json.Unmarshal(text, &all)))
	return all
}

func (c steps) images(which int) *data.Images {
	images := &data.Images{Shape: data.Shape{Channels: 1, Height: 8, Width: 8}}
	for _, value := range c.Pixels[which] {
		images.Pixels = append(images.Pixels, uint8(value))
	}
	for i := range 12 {
		images.Labels = append(images.Labels, i%3)
	}
	return images
}

// task is that script's run of some methods, joined by +.
func (c steps) task(s *torch.Session, methods string) train.Task {
	a := models.Architecture{Name: "small", Input: []int{1, 8, 8}, Layers: models.Sequence{
		graph.Conv{Name: "conv1", Out: 8, Kernel: 3, Stride: 1, Padding: 1}, graph.BatchNorm{Name: "bn"}, graph.ReLU,
		graph.Conv{Name: "conv2", Out: 8, Kernel: 3, Stride: 1, Padding: 1, Bias: true}, graph.ReLU,
		graph.MaxPool{Kernel: 2}, graph.Flatten{}, graph.Linear{Name: "fc", Out: 3, Bias: true},
	}}
	weights := models.Weights{}
	for _, p := range a.Params() {
		weights[p.Key] = torch.New(s, c.Weights[p.Key], p.Shape...)
	}
	task := train.Task{
		Settings: train.Settings{Epochs: 4, BatchSize: 6, Optimizer: "sgd", LR: 0.02},
		Model:    models.Assemble(s, a, models.Normalization{}, weights), Images: c.images(0),
	}
	strengths := map[string]float64{"label_smoothing": 0.2, "cutmix": 1, "ema": 0.35, "sam": 0.05, "awp": 0.02, "gradient_penalty": 0.5}
	for method := range strings.SplitSeq(methods, "+") {
		switch method {
		case "sgd":
		case "adamw":
			task.Optimizer, task.LR, task.WeightDecay = method, 0.01, 2
		case "lr_warmup":
			task.LRWarmup = 3
		case "fgsm":
			task.Attack = attacks.Settings{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.05}}
		case "game":
			task.Attack = attacks.Settings{Name: "game", Eps: &attacks.Size{Value: 0.5}, Steps: 2}
		case "extra":
			task.Extra, task.ExtraShare = c.images(1), 2.0/3
		case "freeze":
			task.Freeze = []string{"conv1", "bn"}
		default:
			task.Options = task.Options.With(method, strengths[method])
		}
	}
	return task
}

func TestEachMethodMatchesPyTorch(t *testing.T) {
	all := readSteps(t)
	for methods, want := range all.Runs {
		t.Run(methods, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				task := all.task(s, methods)
				result := run(t, s, task)
				for i, loss := range want.Losses {
					testkit.Near(t, fmt.Sprint("loss ", i), result.History[i].Loss, loss, 1e-4)
				}
				x, _ := task.Images.Upload(s).Batch(s.Arange(12))
				parity.Near(t, "logits", result.Final.Forward(x, graph.Evaluation, torch.Float32), want.Logits, 1e-3)
			})
		})
	}
}

func TestEachMethodCarriesOnWithTheSameBits(t *testing.T) {
	all := readSteps(t)
	for _, methods := range []string{"adamw+lr_warmup+ema+freeze", "cutmix+label_smoothing+extra+fgsm", "sam+awp+gradient_penalty+ema", "game"} {
		testkit.Run(t, func(s *torch.Session) {
			task := all.task(s, methods)
			unbroken := run(t, s, task)
			task.StateFile = filepath.Join(t.TempDir(), "state")
			ctx, interrupt := context.WithCancel(t.Context())
			task.Log = func(train.Record) error { interrupt(); return nil }
			if _, err := task.Run(ctx, s); !errors.Is(err, context.Canceled) {
				t.Fatalf("got %v, want an interruption", err)
			}
			task.Log, task.Epochs = nil, 3
			run(t, s, task)
			task.Epochs = 4
			resumed := run(t, s, task)
			generators := [2]models.Model{{Weights: models.Weights(resumed.Generator)}, {Weights: models.Weights(unbroken.Generator)}}
			if !sameBits(resumed.Final, unbroken.Final) || !sameBits(&generators[0], &generators[1]) {
				t.Errorf("%s: the run that was interrupted, and then made longer, differs", methods)
			}
		})
	}
}

func TestOnlyANewHeadLearnsOverAFrozenBody(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := readSteps(t).task(s, "adamw+ema")
		start, err := task.Model.WithNewHead(s, 5)
		testkit.OK(t, err)
		task.Model, task.Freeze = start, []string{"all-but-head"}
		final := run(t, s, task).Final
		for key, w := range final.Weights {
			if same := w.Eq(start.Weights[key]).Min().Item() == 1; same == strings.HasPrefix(key, "fc.") {
				t.Errorf("%s: unchanged is %v", key, same)
			}
		}
		if got := final.Architecture.Classes(); got != 5 {
			t.Errorf("it has %d classes", got)
		}
	})
}

func TestMethodsThatCannotWorkAreRefused(t *testing.T) {
	all := readSteps(t)
	for want, change := range map[string]func(*train.Task){
		"ema: 1 is not below 1":      func(c *train.Task) { c.Options = c.Options.With("ema", 1) },
		"conv1, bn, conv2 and fc":    func(c *train.Task) { c.Freeze = []string{"conv"} },
		"no weight that is left":     func(c *train.Task) { c.Freeze = []string{"all-but-head", "fc"} },
		"would change the frozen":    func(c *train.Task) { c.Freeze, c.Beta = []string{"bn"}, 1 },
		"go together":                func(c *train.Task) { c.ExtraShare = 0.5 },
		"without one kind of image":  func(c *train.Task) { c.Extra, c.ExtraShare = c.Images, 0.95 },
		"does not fit in a run of 4": func(c *train.Task) { c.LRWarmup = 5 },
		"objective ibp does not use": func(c *train.Task) { c.Objective, c.Options = "ibp", c.Options.With("cutmix", 1) },
	} {
		testkit.Run(t, func(s *torch.Session) {
			task := all.task(s, "sgd")
			change(&task)
			_, err := task.Run(t.Context(), s)
			testkit.Refused(t, err, want)
		})
	}
}
