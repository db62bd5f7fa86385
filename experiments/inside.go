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
		f = func(x *torch.Tensor) *torch.Tensor { return scriptLogits(c.script, x) }
	} else {
		f, network = c.model.Open(precision)
	}
	attack, err = attacks.Inside(attack, network)
	return f, attack, fault.In(cmp.Or(c.path, "the network"), err)
}

// checkInside refuses an attack that finds no place to work in its model, which one of the jobs may be yet to train.
func (w *worker) checkInside(ctx context.Context, j *evalJob, d *dataset, jobs []*job) error {
	attack, err := j.Attack.Build(d.units(nil))
	if _, needsGraph := attacks.Inside(attack, nil); err != nil || needsGraph == nil {
		return err
	}
	var c classifier
	if j.Model.Job == "" {
		c, err = w.classifier(ctx, j.Model, d)
	} else if i := slices.IndexFunc(jobs, func(other *job) bool { return other.ID == j.Model.Job }); i < 0 {
		return nil
	} else if c.model, err = jobs[i].Settings.Train.start(ctx, w, d); err == nil {
		c.path = c.model.Architecture.Name
	}
	if err == nil {
		_, _, err = c.expose(torch.Float32, attack)
	}
	return err
}
