package experiments

import (
	"context"
	"errors"
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/torch"
)

// labelledFor names data with the labels that suit a model: its own predictions, if the data has none.
func (w *worker) labelledFor(ctx context.Context, ref dataRef, model modelRef) (dataRef, error) {
	ref, err := w.numberedFor(ctx, ref, model)
	if errors.Is(err, data.ErrUnlabelled) {
		ref.LabelledBy, ref.Labeller, err = model.File, model.Reading, nil
	}
	return ref, err
}

// label gives each of a data set's images the class that a model gives it.
func (w *worker) label(ctx context.Context, d *dataset, model modelRef) error {
	return w.session.Scope(func() error {
		c, err := w.classifier(ctx, model, d)
		if err != nil {
			return err
		}
		f, _, err := c.expose(torch.Float32, nil)
		if err != nil {
			return err
		}
		out, err := eval.Pass{Name: "labelling " + d.Name, Model: f}.Run(ctx, w.session, d.Test)
		if err != nil {
			return err
		}
		if copy(d.Test.Labels, out.Predictions); c.model != nil && c.model.Classes != nil {
			d.Classes = c.model.Classes
		} else {
			d.Classes = datasets.Numbered(c.classes)
		}
		d.Warnings = append(d.Warnings, fmt.Sprintf("%s has no labels, so each image takes the class that %s gives it, and that model is right on every clean one",
			d.path, modelName(c.path)))
		return nil
	})
}
