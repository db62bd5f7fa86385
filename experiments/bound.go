package experiments

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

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
		Train: p.images(substitutePart), Test: p.images(reportPart),
	}
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Bound = p.add(settings{Bound: job}, "bound %v", sub.Variant)
	return fault.In("bounds", err)
}

// A boundJob computes one model's bounds.
type boundJob struct {
	bounds.Settings
	Model   modelRef         `json:"model"`
	Targets []modelRef       `json:"targets,omitempty"`
	Train   source           `json:"train"`
	Test    source           `json:"test"`
	Attack  attacks.Settings `json:"attack"`
	Seed    int              `json:"seed"`
}

func (j *boundJob) inputs() ([]modelRef, []source) {
	return append([]modelRef{j.Model}, j.Targets...), []source{j.Train, j.Test}
}

func (j *boundJob) check(ctx context.Context, w *worker) error {
	return (&evalJob{Images: j.Train, Attack: j.Attack}).check(ctx, w)
}

func (j *boundJob) run(ctx context.Context, w *worker, _, _ string) (out result, err error) {
	task := bounds.Task{Settings: j.Settings, Attack: j.Attack, Seed: j.Seed}
	var d *dataset
	if d, task.Train, err = w.images(ctx, j.Train); err != nil {
		return out, err
	}
	if _, task.Test, err = w.images(ctx, j.Test); err != nil {
		return out, err
	}
	refs, _ := j.inputs()
	for _, ref := range refs {
		c, err := w.classifier(ctx, ref, d)
		if err != nil {
			return out, err
		}
		task.Targets = append(task.Targets, c.model)
	}
	task.Model, task.Targets, task.Units = task.Targets[0], task.Targets[1:], d.units(nil)
	if j.Model.Job != "" {
		if task.Initial, err = checkpoint.Load(w.session, filepath.Join(w.store.dir(j.Model.Job), initialFile)); err != nil {
			return out, err
		}
	}
	out = result{Images: task.Train.Len(), Eps: pixels(j.Attack, task.Units), Precision: FP32}
	out.Bounds, err = task.Run(ctx, w.session)
	return out, err
}
