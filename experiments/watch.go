package experiments

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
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

// scoreTest scores a finished run's model. A run on the first few images of a large set is scored on few.
func (j *trainJob) scoreTest(ctx context.Context, w *worker, task train.Task, m *models.Model, made provenance) (*TestScore, error) {
	test := w.datasets[j.Images.dataRef].Test
	if !j.Watch || test == nil {
		return nil, nil
	}
	if made.sampledFrom(test) {
		w.warnOfInput(ctx, w.datasets[j.Images.dataRef].path, "the start was trained on some of its test images, so there is no test accuracy")
		return nil, nil
	}
	positions := number.Spread(test.Len(), max(cmp.Or(j.Images.Pool, test.Len()), mostWatched))
	seen, err := w.lookUp(ctx, made.Seen, seenImages.seen, source{dataRef: j.Images.dataRef, Part: testPart}, positions)
	if err != nil {
		return nil, err
	} else if overlaps(seen) {
		w.warnOfInput(ctx, w.datasets[j.Images.dataRef].path, fmt.Sprintf("%d of %d test images were used in training too, and are left out of the test accuracy", countTrue(seen), len(seen)))
		if positions = except(positions, seen); positions == nil {
			return nil, nil
		}
	}
	test = pick(test, positions)
	task.Units.Std, task.Units.Classes = m.Normalization.Std, m.Architecture.Classes()
	attack, err := j.Attack.Build(task.Units)
	if err != nil {
		return nil, err
	}
	f, attack, err := classifier{model: m}.expose(torch.Float32, attack)
	if err != nil {
		return nil, err
	}
	out, err := eval.Pass{Name: "test images", Model: f}.Run(ctx, w.session, test)
	if err != nil {
		return nil, err
	}
	score := &TestScore{Accuracy: out.Accuracy(), Images: test.Len()}
	if attack != nil {
		test = test.Select(number.Spread(test.Len(), mostWatched))
		w.session.Seed(j.Seed)
		if out, err = (eval.Pass{Name: "attacked test images", Model: f, Attack: attack}).Run(ctx, w.session, test); err == nil {
			score.RobustAccuracy, score.AttackedImages = new(out.Accuracy()), test.Len()
		}
	}
	return score, err
}
