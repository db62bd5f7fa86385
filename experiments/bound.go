package experiments

import (
	"cmp"
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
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
	err = withWorker(device, "", nil, func(w *worker) error {
		d, err := w.dataset(ctx, j.Train.dataRef)
		switch {
		case err != nil:
			return err
		case j.Train.Part == trainPart && d.Train == nil:
			return fault.Newf("%s has no train split, which the bounds are about; to take its test images all the same, pass --split test", d.path)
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

// StudyBounds asks a study for the bounds of each substitute, and for Φ over the epochs.
type StudyBounds struct {
	Enabled *bool `json:"enabled,omitempty" read:"short"` // nil means true
	bounds.Settings
	Attack *EvalAttack `json:"attack,omitempty"` // finds the robust margins; nil means each substitute's own
}

func (b *StudyBounds) resolve() (*StudyBounds, error) {
	if b == nil || b.Enabled != nil && !*b.Enabled {
		return nil, nil
	}
	settings, err := b.Resolve()
	return &StudyBounds{Settings: settings, Attack: b.Attack}, err
}

func (b *StudyBounds) phiConvention() bounds.Convention {
	if b == nil {
		return ""
	}
	return b.Convention
}

// phiHook measures Φ for a training run's history, if it is given a convention.
func phiHook(convention bounds.Convention) func(*models.Model) (map[string]float64, error) {
	if convention == "" {
		return nil
	}
	return func(m *models.Model) (map[string]float64, error) {
		if phi := bounds.Log10Phi(m, convention); phi != nil {
			return map[string]float64{"log10_phi": *phi}, nil
		}
		return nil, nil
	}
}

func (p *planner) addBound(sub *substitutePlan) error {
	request := p.Study.Bounds
	if request == nil {
		return nil
	}
	attack, err := cmp.Or(request.Attack, (*EvalAttack)(&sub.Attack)).resolve(sub.Attack)
	job := &boundJob{
		Settings: request.Settings, Model: sub.Model, Attack: attack, Seed: p.seed,
		Train: p.images(substitutePart), Test: new(p.images(reportPart)),
	}
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Bound = p.add(settings{Bound: job}, "bound %v", sub.Variant)
	return fault.In("bounds", err)
}
