package train

import (
	"context"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// earlyStopping validates the model after each epoch. Its state is the best weights so far.
func (t *trainer) earlyStopping() Hook {
	if t.Validation == nil {
		return Hook{}
	}
	t.best = clone(t.Model.Weights)
	return Hook{Name: "best", State: t.best, AfterEpoch: func(ctx context.Context, e *Epoch, model func() *models.Model) error {
		if err := t.validate(ctx, e, model(), t.Validation); err != nil {
			return err
		}
		if t.Best.Observe(e.Epoch, *e.ValidationAccuracy) {
			for key, w := range model().Weights {
				t.best[key].CopyFrom(w)
			}
		}
		return nil
	}}
}

// watching gives a run that does not stop early its curve of validation accuracy. Nothing is chosen by it,
// so until the last epoch it takes the clipped norms as training estimates them, which is far quicker.
func (t *trainer) watching() Hook {
	if t.Watched == nil || t.Validation != nil {
		return Hook{}
	}
	return Hook{AfterEpoch: func(ctx context.Context, e *Epoch, model func() *models.Model) error {
		if t.endsAfter(*e) {
			return t.validate(ctx, e, model(), t.Watched)
		}
		return t.validate(ctx, e, t.snapshot((*reg.Clipper).EstimatedDivisor), t.Watched)
	}}
}

func (t *trainer) validate(ctx context.Context, e *Epoch, model *models.Model, images *data.Images) error {
	f, attack := freeze(model, torch.Float32, t.attack)
	t.meter.phase("validating")
	out, err := eval.Pass{Model: t.meter.counting(f), Attack: attack}.Run(ctx, t.session, images)
	if err == nil {
		e.ValidationAccuracy = new(out.Accuracy())
	}
	return err
}
