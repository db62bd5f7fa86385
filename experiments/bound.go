package experiments

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Bounding computes the bounds of a model file, outside a study. The selection's
// images, by default the training split, are the theorems' m. The gaps are
// measured against the test split, under the same limit.
type Bounding struct {
	Model   string
	Targets []string // for Wang and Farnia's R_V
	Initial string   // the model before training; "" means the one that training left beside it, if any
	Selection
	bounds.Settings
	Attack    attacks.Settings
	Seed      int
	BatchSize int
}

// Run computes the bounds, with the job that a study would use.
func (b Bounding) Run(ctx context.Context, device torch.Device) (report *bounds.Report, err error) {
	j, err := b.job()
	if err != nil {
		return nil, err
	}
	err = withWorker(device, engine.Store{}, nil, func(w *worker) error {
		if err := w.keepOpen(append([]string{b.Model}, b.Targets...)...); err != nil {
			return err
		}
		if j.Train.dataRef, err = w.numberedFor(ctx, j.Train.dataRef, b.Model); err != nil {
			return err
		}
		d, err := w.dataset(ctx, j.Train.dataRef)
		switch {
		case err != nil:
			return err
		case j.Train.Part == trainPart && d.Train == nil:
			return fault.Newf("%s has no train split, which the bounds are about; to take its test images all the same, give `split` test", d.path)
		case j.Train.Part == trainPart && d.Test != nil:
			j.Test = new(j.Train)
			j.Test.Part = testPart
		}
		if err := w.check(ctx, []*job{newJob("", settings{Bound: j})}); err != nil {
			return err
		}
		out, err := j.run(ctx, w, "", "")
		if report = out.Bounds; err != nil {
			return err
		}
		return noteUnseenImages(report, b.Model, j.Train, d)
	})
	return report, err
}

// Validate reports what can be seen to be wrong without reading the data or the weights.
func (b Bounding) Validate() error {
	_, err := b.job()
	return err
}

func (b Bounding) job() (j *boundJob, err error) {
	j = &boundJob{Model: modelRef{File: b.Model}, Seed: b.Seed, BatchSize: b.BatchSize}
	if j.Settings, err = b.Resolve(); err != nil {
		return nil, err
	}
	if j.Attack, err = resolveAttack(b.Attack); err != nil {
		return nil, err
	}
	for _, path := range b.Targets {
		j.Targets = append(j.Targets, modelRef{File: path})
	}
	if b.Initial != "" {
		j.Initial = &modelRef{File: b.Initial}
	}
	paths := append([]string{b.Model}, b.Targets...)
	if err := refuseScripts(append(paths, b.Initial)...); err != nil {
		return nil, err
	}
	j.Train, err = b.source(trainPart, paths...)
	return j, err
}

// noteUnseenImages says so if the theorems' images are not ones that the model was trained on.
func noteUnseenImages(report *bounds.Report, model string, used source, d *dataset) error {
	made, err := provenanceOf(model)
	first, text := made.Trained.Images.Part == trainPart, ""
	switch m := report.Clean.Train.N; {
	case used.Part == testPart:
		text = "The theorems are about the images that the model was trained on, and test images stand in for those here."
	case made.Images == 0 || made.Images >= d.Train.Len() || first && m <= made.Images:
		return err
	case first:
		text = fmt.Sprintf("The model was trained on only the first %d of these %d images, so m is too large and the gaps too small; give `limit` %[1]d.", made.Images, m)
	default:
		text = fmt.Sprintf("The model was trained on only %d of the %d training images, picked by a seed, so some here are new to it and the gaps are too small.", made.Images, d.Train.Len())
	}
	report.Notes = append(report.Notes, bounds.Note{Kind: bounds.AssumptionNote, Text: text})
	return err
}
