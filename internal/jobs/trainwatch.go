package jobs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// A TestScore is a trained model's accuracy on its data's test split.
type TestScore struct {
	Accuracy       float64  `json:"accuracy"`
	Images         int      `json:"n"`
	RobustAccuracy *float64 `json:"robust_accuracy,omitempty"` // under the attack that trained it
	AttackedImages int      `json:"attacked_n,omitempty"`
}

// mostWatched limits the test images that are attacked after an epoch, or at the end.
const mostWatched = 1000

// watched picks evenly spaced test images to score after each epoch: about a tenth as many as are trained on.
func watched(test *data.Images, trainedOn int) *data.Images {
	if test == nil {
		return nil
	}
	return test.Select(number.Spread(test.Len(), min(max(trainedOn/10, 100), mostWatched)))
}

func (j *Train) scoreTest(ctx context.Context, w *Worker, task train.Task, m *models.Model, made inputs.Provenance) (*TestScore, error) {
	d, _ := w.Dataset(ctx, j.Images.DataRef) // Training has opened it.
	test := d.Test
	if !j.Watch || test == nil {
		return nil, nil
	}
	if made.SampledFrom(test) {
		w.WarnOfInput(ctx, d.Path, "the start was trained on some of its test images, so there is no test accuracy")
		return nil, nil
	}
	positions := number.Spread(test.Len(), max(cmp.Or(j.Images.Pool, test.Len()), mostWatched))
	seen, err := w.SeenAt(ctx, made.Seen, inputs.Source{DataRef: j.Images.DataRef, Part: inputs.TestPart}, positions)
	if err != nil {
		return nil, err
	} else if inputs.Overlaps(seen) {
		w.WarnOfInput(ctx, d.Path, fmt.Sprintf("%d of %d test images were used in training too, and are left out of the test accuracy", inputs.CountTrue(seen), len(seen)))
		if positions = inputs.Except(positions, seen); positions == nil {
			return nil, nil
		}
	}
	test = inputs.Pick(test, positions)
	task.Units.Std, task.Units.Classes = m.Normalization.Std, m.Architecture.Classes()
	attack, err := j.Attack.Build(task.Units)
	if err != nil {
		return nil, err
	}
	f, attack, err := inputs.InMemory(m).Expose(torch.Float32, attack)
	if err != nil {
		return nil, err
	}
	out, err := eval.Pass{Name: "test images", Model: f}.Run(ctx, w.Session, test)
	if err != nil {
		return nil, err
	}
	score := &TestScore{Accuracy: out.Accuracy(), Images: test.Len()}
	if attack != nil {
		test = test.Select(number.Spread(test.Len(), mostWatched))
		w.Session.Seed(j.Seed)
		if out, err = (eval.Pass{Name: "attacked test images", Model: f, Attack: attack}).Run(ctx, w.Session, test); err == nil {
			score.RobustAccuracy, score.AttackedImages = new(out.Accuracy()), test.Len()
		}
	}
	return score, err
}

// PhiMeasure is the key of Φ in an epoch's measures. The same value also stands under [PhiMeasureIn].
const PhiMeasure = "log10_phi"

// PhiMeasureIn is the key of Φ in one convention.
func PhiMeasureIn(convention bounds.Convention) string { return PhiMeasure + "_" + string(convention) }

// measurePhi measures Φ for a training run's history, if it is given a convention.
func measurePhi(convention bounds.Convention) func(*models.Model) (map[string]float64, error) {
	if convention == "" {
		return nil
	}
	return func(m *models.Model) (map[string]float64, error) {
		if phi := bounds.Log10Phi(m, convention); phi != nil {
			return map[string]float64{PhiMeasure: *phi, PhiMeasureIn(convention): *phi}, nil
		}
		return nil, nil
	}
}
