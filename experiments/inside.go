package experiments

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// expose returns the classifier as a function, and the attack with that function's network known to it.
func (c classifier) expose(precision torch.DType, attack attacks.Attack) (f attacks.Classifier, _ attacks.Attack, err error) {
	var network *graph.Compiled
	if c.script != nil {
		f = c.script
	} else if f, network = c.model.WithoutSoftmax().Open(precision); c.resizes {
		f = resized(c.model.Architecture.InputShape(), f)
	}
	attack, err = attacks.Inside(attack, network)
	return f, attack, fault.In(cmp.Or(c.path, "the network"), err)
}

// checkInside refuses an attack that finds no place to work in its model, which one of the jobs may be yet to train.
func (w *worker) checkInside(ctx context.Context, j *evalJob, d *dataset, jobs []*job) error {
	if isGame(j.Attack) && j.Model.Job == "" {
		c, err := w.classifier(ctx, j.Model, d)
		if err == nil {
			_, err = w.generator(c)
		}
		return err
	}
	attack, err := d.tryAttack(ctx, j.Attack)
	if _, needsGraph := attacks.Inside(attack, nil); err != nil || needsGraph == nil {
		return err
	}
	c, err := w.likeness(ctx, j.Model, d, jobs)
	if err == nil && c != nil {
		_, _, err = c.expose(torch.Float32, attack)
	}
	return err
}

// likeness opens a model, or its network before training if one of the jobs is yet to make it. It is nil if none of them is.
func (w *worker) likeness(ctx context.Context, ref modelRef, d *dataset, jobs []*job) (*classifier, error) {
	if ref.Job == "" {
		c, err := w.classifier(ctx, ref, d)
		return &c, err
	}
	i := slices.IndexFunc(jobs, func(j *job) bool { return j.ID == ref.Job })
	if i < 0 {
		return nil, nil
	}
	if origin := jobs[i].Settings.origin(); origin != "" {
		return w.likeness(ctx, modelRef{Job: origin}, d, jobs)
	}
	model, err := jobs[i].Settings.Train.start(ctx, w, d)
	if err != nil {
		return nil, err
	}
	return &classifier{path: model.Architecture.Name, model: model}, nil
}

// checkCertifiable refuses a model that the job's method cannot take, before any of the jobs trains it.
func (w *worker) checkCertifiable(ctx context.Context, j *certifyJob, d *dataset, jobs []*job) error {
	c, err := w.likeness(ctx, j.Model, d, jobs)
	if err == nil && c != nil {
		_, err = j.task(*c, d)
	}
	return err
}
