package train

import (
	"context"
	"slices"

	"github.com/advgap/advgap/internal/measure"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// review validates and measures the model after an epoch, and keeps it if it is the best.
func (t *trainer) review(ctx context.Context, e *Epoch) (err error) {
	if t.Validation == nil && t.Measure == nil {
		return nil
	}
	model := t.converged()
	if t.Validation != nil {
		out, err := measure.Pass{Model: model.Freeze(torch.Float32), Attack: t.attack}.Run(ctx, t.session, t.Validation)
		if err != nil {
			return err
		}
		e.ValidationAccuracy = new(out.Accuracy())
		if t.Best.Observe(e.Epoch, out.Accuracy()) {
			for key, w := range model.Weights {
				t.best[key].CopyFrom(w)
			}
		}
	}
	if t.Measure != nil {
		e.Measures, err = t.Measure(model)
	}
	return err
}

// finite reports whether every weight is.
func (t *trainer) finite() bool {
	faults := t.session.Full(torch.Int64, 0)
	for _, w := range t.Model.Weights {
		t.session.Do(func() { faults.Set(faults.Add(w.IsFinite().Not().Sum())) })
	}
	return faults.Item() == 0
}

// warn shows a warning once, and keeps it in the record.
func (t *trainer) warn(ctx context.Context, warning string) {
	if !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
		if t.Name != "" {
			warning = t.Name + ": " + warning
		}
		progress.Printf(ctx, "warning: %s", warning)
	}
}
