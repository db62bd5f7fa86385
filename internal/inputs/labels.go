package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// Numbered gives some of ImageNet's classes their numbers there, for models that have all of its classes. Any
// other model was trained on the classes that the data has, as Tiny-ImageNet's are, and numbers those from 0.
func (o *Opener) Numbered(ctx context.Context, ref DataRef, outputs int) (DataRef, error) {
	if outputs < len(datasets.ImageNet) {
		return ref, nil
	}
	return o.numbered(ctx, ref, func(*Dataset) int { return outputs })
}

// NumberedFor is [Opener.Numbered] for one outside model.
func (o *Opener) NumberedFor(ctx context.Context, ref DataRef, model ModelRef) (DataRef, error) {
	return o.numbered(ctx, ref, func(d *Dataset) (outputs int) {
		if description, _ := o.Describe(model); description.Access == checkpoint.Graph {
			return description.Architecture.Classes()
		}
		_ = o.Session.Scope(func() error { // Checking the model reports a failure.
			m, err := o.open(model, d.Options(model.Output))
			outputs = m.Outputs
			return err
		})
		return outputs
	})
}

func (o *Opener) numbered(ctx context.Context, ref DataRef, outputs func(*Dataset) int) (DataRef, error) {
	d, err := o.Dataset(ctx, ref)
	if err != nil {
		return ref, err
	}
	all, own := len(datasets.ImageNet), len(d.Classes)-ref.LabelOffset
	if ref.ClassOrder != "" || own >= all || !datasets.InImageNet(d.Classes[max(ref.LabelOffset, 0):]...) || outputs(d) < all {
		return ref, nil
	}
	progress.Printf(ctx, "%s has %d of ImageNet's classes, which keep their numbers there", d.Path, own)
	delete(o.datasets, ref)
	ref.ClassOrder = "imagenet"
	_, err = o.Dataset(progress.To(ctx, io.Discard), ref) // The user has seen what opening it prints.
	return ref, err
}

// LabelledFor names data with the labels that suit a model: its own predictions, if the data has none.
func (o *Opener) LabelledFor(ctx context.Context, ref DataRef, model ModelRef) (DataRef, error) {
	ref, err := o.NumberedFor(ctx, ref, model)
	if errors.Is(err, data.ErrUnlabelled) {
		ref.LabelledBy, ref.Labeller, err = model.File, model.ModelOptions, nil
	}
	return ref, err
}

// label gives each of a data set's images the class that a model predicts.
func (o *Opener) label(ctx context.Context, d *Dataset, ref ModelRef) error {
	m, out, err := o.predict(ctx, "labelling "+d.Name, ref, d, d.Test)
	if err != nil {
		return err
	}
	if copy(d.Test.Labels, out.Predictions); m.Classes != nil {
		d.Classes = m.Classes
	} else {
		d.Classes = datasets.Numbered(m.Outputs)
	}
	d.Warnings = append(d.Warnings, fmt.Sprintf("%s has no labels, so each image takes the class that %s gives it, and that model is correct on every clean one",
		d.Path, ModelName(m.Path)))
	return nil
}

// predict shows clean images to a model. Only the model's description outlasts the call.
func (o *Opener) predict(ctx context.Context, name string, ref ModelRef, d *Dataset, images *data.Images) (m Model, out *eval.Outcome, err error) {
	err = o.Session.Scope(func() error {
		if m, err = o.Model(ctx, ref, d); err == nil {
			f, _, _ := m.Expose(torch.Float32, nil) // Only an attack can fail to fit.
			out, err = eval.Pass{Name: name, Model: f}.Run(ctx, o.Session, images)
		}
		return err
	})
	return m, out, err
}

// CheckLabels tries an outside model on a few of a source's clean images, before long work that wrong labels would spoil.
func (o *Opener) CheckLabels(ctx context.Context, ref ModelRef, src Source) error {
	const sample = 256
	if ref.File == "" || src.Examples != "" {
		return nil
	}
	return o.Once(func() error {
		d, images, err := o.Images(ctx, src)
		if err != nil {
			return err
		}
		m, out, err := o.predict(ctx, "checking the labels", ref, d, images.Select(number.Spread(images.Len(), sample)))
		if err != nil {
			return err
		}
		return o.RefuseLabels(ctx, d, m.Path, out)
	}, "labels", ref, src.DataRef)
}

// RefuseLabels refuses labels that a model's predictions on clean images show to be shifted or permuted.
func (o *Opener) RefuseLabels(ctx context.Context, d *Dataset, model string, clean *eval.Outcome) error {
	switch cause := clean.Mislabelled(); {
	case cause == "" || d.trusted:
	case HoldsExamples(d.Path):
		o.WarnOfInput(ctx, model, "unless the attack on these saved examples explains it, "+cause)
	default:
		return fault.Newf("%s does not fit the labels of %s: %s; to take the labels as they are, give `trust_labels`", model, d.Path, cause)
	}
	return nil
}
