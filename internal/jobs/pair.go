package jobs

import (
	"cmp"
	"context"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
)

func init() { register[*Pair]("pair", 1) }

// A Pair measures another program's adversarial examples against their clean images, and keeps both for the targets.
type Pair struct {
	examples.Pairing
	Targets []inputs.ModelRef `json:"targets"`
	Budget  attacks.Settings  `json:"budget"` // its norm, its ε if the examples are held to one, and its target class
}

// Paired is what a [Pair] finds.
type Paired struct {
	examples.Perturbations
	TargetClasses []int `json:"target_classes,omitempty"`
}

func (j *Pair) manifest() manifest {
	return manifest{models: j.Targets, images: []inputs.Source{j.Images}, writes: []string{examples.File}}
}

func (j *Pair) check(ctx context.Context, w *Worker) error {
	d, set, err := j.Open(ctx, w.Opener)
	if err != nil {
		return err
	}
	return cmp.Or(d.CheckTargets(set.Clean, j.Budget, math.MaxInt), w.CheckSharedNormalization(ctx, j.Targets, d, set.Clean))
}

func (j *Pair) cost(c *Clock) Cost {
	return Cost{Bytes: int64(bytesAJob + 8*len(j.Clean)*c.dataset(j.Images).Shape().Size())}
}

func (j *Pair) run(ctx context.Context, w *Worker, job *Job, _ string) (out Result, _ error) {
	d, set, err := j.Open(ctx, w.Opener)
	if err != nil {
		return out, err
	}
	budget, err := ball(ctx, d, j.Budget)
	differs, unread := j.CompareClean(ctx, w.Opener, d, set)
	if err := cmp.Or(err, unread, w.WarnOfTrainingImages(ctx, j.Targets, set.Clean)); err != nil {
		return out, err
	}
	out = Result{Images: set.Clean.Len(), Classes: d.Classes, Preprocessing: d.Preprocessing, Paired: &Paired{}}
	if budget != nil {
		out.Eps = &budget.Eps
	}
	if j.Budget.TargetClass != "" {
		out.Paired.TargetClasses = set.Clean.Targets
	}
	if set, out.Paired.Perturbations, out.Weaknesses, err = j.Measure(ctx, set, budget); err != nil {
		return out, err
	}
	out.Weaknesses = lists.AddNew(out.Weaknesses, differs)
	return out, w.Examples.Put(ctx, job.ID, set)
}

// ball returns an attack's budget in pixel units, or nil if it has none.
func ball(ctx context.Context, d *inputs.Dataset, attack attacks.Settings) (*attacks.Ball, error) {
	if err := d.MeasureFor(ctx, attack); err != nil || attack.Eps == nil {
		return nil, err
	}
	eps, err := attack.Eps.Pixels(d.Units(nil))
	return &attacks.Ball{Norm: attack.Norm, Eps: eps}, err
}
