package experiments

import (
	"context"
	"io"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// numberedFor gives some of ImageNet's classes their numbers there, if the model has all of them. Any
// other model was trained on the classes that the data has, as Tiny-ImageNet's are, and numbers those from 0.
func (ref dataRef) numberedFor(classes []string, outputs func() int) dataRef {
	if ref.ClassOrder == "" && len(classes)-ref.LabelOffset < len(datasets.ImageNet) && datasets.InImageNet(classes[max(ref.LabelOffset, 0):]...) &&
		outputs() >= len(datasets.ImageNet) {
		ref.ClassOrder = "imagenet"
	}
	return ref
}

// numberedFor is that of a dataRef, for work that is planned before any data is open.
func (wanted input) numberedFor(ref dataRef, path string) (dataRef, error) {
	if wanted.classes < len(datasets.ImageNet) {
		return ref, nil
	}
	set, err := data.Open(progress.To(context.Background(), io.Discard), path, ref.options())
	if err != nil {
		return ref, err
	}
	return ref.numberedFor(set.Classes, func() int { return wanted.classes }), nil
}

// numberedFor is that of a dataRef, for data that the worker opens.
func (w *worker) numberedFor(ctx context.Context, ref dataRef, model modelRef) (dataRef, error) {
	d, err := w.dataset(ctx, ref)
	if err != nil {
		return ref, err
	}
	numbered := ref.numberedFor(d.Classes, func() (outputs int) {
		if description, err := model.describe(model.File); err == nil {
			return description.Architecture.Classes()
		}
		_ = w.session.Scope(func() error { // Checking the model reports a failure.
			script, err := w.session.LoadScript(model.File)
			if in := d.shape(); err == nil {
				outputs = scriptOutputs(script, w.session.Full(torch.Float32, 0, 2, in.Channels, in.Height, in.Width)).Shape()[1]
			}
			return err
		})
		return outputs
	})
	if numbered != ref { // Opening it again would repeat what the user was told.
		progress.Printf(ctx, "%s has %d of ImageNet's classes, which keep their numbers there", d.path, len(d.Classes)-ref.LabelOffset)
		delete(w.datasets, ref)
		_, err = w.dataset(progress.To(ctx, io.Discard), numbered)
	}
	return numbered, err
}
