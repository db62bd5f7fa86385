package train

import (
	"context"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// earlyStopping validates the model after each epoch. Its state is the best weights so far.
func (t *trainer) earlyStopping() Hook {
	if t.Validation == nil {
		return Hook{}
	}
	t.best = clone(t.Model.Weights)
	return Hook{Name: "best", State: t.best, AfterEpoch: func(ctx context.Context, e *Epoch, model func() *models.Model) error {
		f, attack := freeze(model(), torch.Float32, t.attack)
		out, err := eval.Pass{Model: f, Attack: attack}.Run(ctx, t.session, t.Validation)
		if err != nil {
			return err
		}
		e.ValidationAccuracy = new(out.Accuracy())
		if t.Best.Observe(e.Epoch, out.Accuracy()) {
			for key, w := range model().Weights {
				t.best[key].CopyFrom(w)
			}
		}
		return nil
	}}
}
