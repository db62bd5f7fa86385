package experiments

import (
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Bounding computes the bounds of a model file, outside a study. The selection's images, by default
// those of the training split that the model was trained on, are the theorems' m. The gaps are
// measured against the test split, under the same limit.
type Bounding struct {
	Model   string
	Targets []string // for Wang and Farnia's R_V
	Initial string   // the model before training; "" means the one that training left beside it, if any
	Selection
	Reading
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
		if err := w.keepOpen(b.Reading, append([]string{b.Model}, b.Targets...)...); err != nil {
			return err
		}
		if j.Train.dataRef, err = w.numberedFor(ctx, j.Train.dataRef, j.Model); err != nil {
			return err
		}
		d, err := w.dataset(ctx, j.Train.dataRef)
		switch {
		case err != nil:
			return err
		case j.Train.Part == trainPart && d.Train == nil:
			return fault.Newf("%s has no train split, which the bounds are about; to take its test images all the same, give `split` test", d.path)
		case j.Train.Part == trainPart && d.Test != nil:
			test, err := w.heldOut(ctx, source{dataRef: j.Train.dataRef, Part: testPart, Limit: b.Limit}, []string{b.Model})
			if err != nil {
				return err
			} else if !test.Seen {
				j.Test = &test
			}
		}
		if err := w.check(ctx, []*job{newJob("", settings{Bound: j})}); err != nil {
			return err
		}
		out, err := j.run(ctx, w, "", "")
		report = out.Bounds
		return err
	})
	return report, err
}

// Validate reports what can be seen to be wrong without reading the data or the weights.
func (b Bounding) Validate() error {
	_, err := b.job()
	return err
}

func (b Bounding) job() (j *boundJob, err error) {
	j = &boundJob{Model: modelRef{File: b.Model, Reading: b.Reading}, Seed: b.Seed, BatchSize: b.BatchSize}
	if j.Settings, err = b.Resolve(); err != nil {
		return nil, err
	}
	if j.Attack, err = resolveAttack(b.Attack); err != nil {
		return nil, err
	}
	for _, path := range b.Targets {
		j.Targets = append(j.Targets, b.shown(path))
	}
	if b.Initial != "" {
		j.Initial = &modelRef{File: b.Initial, Reading: b.Reading}
	}
	paths := append([]string{b.Model}, b.Targets...)
	if err := refuseScripts(append(paths, b.Initial)...); err != nil {
		return nil, err
	}
	j.Train, err = b.source(trainPart, b.Reading, paths...)
	return j, err
}
