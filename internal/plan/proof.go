package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/models/checkpoint"
)

// Bounding computes the bounds of some models. The selection's images, by default those of the training split that
// a model was trained on, are the theorems' m. The gaps are measured against the test split, under the same limit.
type Bounding struct {
	Models  []string
	Targets []string // for Wang and Farnia's R_V
	Initial string   // the model before training; "" means the one that training left beside it, if any
	inputs.Selection
	inputs.ModelOptions
	bounds.Settings
	Attack    attacks.Settings
	Seed      int
	BatchSize int
}

// Plan implements [Command]. The plan has a substitute for each model.
func (b Bounding) Plan(ctx context.Context, o *inputs.Opener) (_ *Plan, err error) {
	p, job := newPlan("bounds", o), jobs.Bound{Seed: b.Seed, BatchSize: b.BatchSize}
	if job.Settings, err = b.Resolve(); err != nil {
		return nil, err
	}
	if job.Attack, err = jobs.ResolveAttack(b.Attack); err != nil {
		return nil, err
	}
	if job.Targets, err = resizedRefs(o, b.ModelOptions, b.Targets...); err != nil {
		return nil, err
	}
	needGraphs := slices.Clone(job.Targets)
	if b.Initial != "" {
		initial, err := modelRef(o, b.Initial, b.ModelOptions)
		if job.Initial, needGraphs = &initial, append(needGraphs, initial); err != nil {
			return nil, err
		}
	}
	for _, path := range b.Models {
		job.Model, err = modelRef(o, path, b.ModelOptions)
		for _, ref := range append(needGraphs, job.Model) {
			err = cmp.Or(err, o.Need(ref, checkpoint.Graph, "a bound"))
		}
		if err == nil {
			job.Train, job.Test, err = b.images(ctx, o, job.Model, job.Targets)
		}
		if err != nil {
			return nil, err
		}
		p.Substitutes = append(p.Substitutes, Substitute{Model: job.Model, Bound: p.add(new(job), "bound %s", inputs.ModelName(path))})
	}
	return p, nil
}

// images names the theorems' images, and any test images that the model has not seen.
func (b Bounding) images(ctx context.Context, o *inputs.Opener, model inputs.ModelRef, targets []inputs.ModelRef) (train inputs.Source, _ *inputs.Source, err error) {
	if train, err = o.Select(b.Selection, inputs.TrainPart, append([]inputs.ModelRef{model}, targets...)...); err == nil {
		train.DataRef, err = o.NumberedFor(ctx, train.DataRef, model)
	}
	if err != nil || train.Part != inputs.TrainPart {
		return train, nil, err
	}
	switch d, _ := o.Dataset(ctx, train.DataRef); { // Numbering has opened it.
	case d.Train == nil:
		return train, nil, fault.Newf("%s has no train split, which the bounds are about; to take its test images all the same, give `split` test", d.Path)
	case d.Test == nil:
		return train, nil, nil
	}
	test, err := o.HeldOut(ctx, inputs.Source{DataRef: train.DataRef, Part: inputs.TestPart, Limit: b.Limit}, model)
	if test.Seen {
		return train, nil, err
	}
	return train, &test, err
}

// Certification certifies a model. The selection's images are by default the test split.
type Certification struct {
	Model string
	inputs.Selection
	inputs.ModelOptions
	certify.Settings
	Seed, BatchSize int // of smoothing's noisy copies
}

// Plan implements [Command]. The plan has one substitute.
func (c Certification) Plan(ctx context.Context, o *inputs.Opener) (_ *Plan, err error) {
	job := &jobs.Certify{Seed: c.Seed, BatchSize: c.BatchSize}
	if job.Settings, err = jobs.ResolveCertificate(c.Settings); err != nil {
		return nil, err
	}
	if job.Model, err = modelRef(o, c.Model, c.ModelOptions); err != nil {
		return nil, err
	}
	if job.Images, err = o.Select(c.Selection, inputs.TestPart, job.Model); err != nil {
		return nil, err
	}
	if job.Images.DataRef, err = o.NumberedFor(ctx, job.Images.DataRef, job.Model); err != nil {
		return nil, err
	}
	job.Images, err = o.HeldOut(ctx, job.Images, job.Model)
	p := newPlan("certificate", o)
	p.Substitutes = []Substitute{{Model: job.Model, Certify: &Certificate{Test: p.add(job, "certify %s", inputs.ModelName(c.Model))}}}
	return p, err
}
