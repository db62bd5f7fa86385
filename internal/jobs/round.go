package jobs

import (
	"cmp"
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
)

func init() { register[*Round]("round", 1) }

// A Round rounds another job's adversarial examples to what PNG files can hold, within their attack's budget.
type Round struct {
	Images inputs.Source    `json:"images"`
	Attack attacks.Settings `json:"attack"`
}

func (j *Round) manifest() manifest {
	return manifest{images: []inputs.Source{j.Images}, writes: []string{examples.File}}
}

func (*Round) check(context.Context, *Worker) error { return nil }

func (j *Round) cost(c *Clock) Cost {
	return Cost{Bytes: int64(bytesAJob + 2*c.count(j.Images)*c.dataset(j.Images).Shape().Size())}
}

func (j *Round) run(ctx context.Context, w *Worker, job *Job, _ string) (out Result, _ error) {
	d, err := w.Dataset(ctx, j.Images.DataRef)
	set, unread := w.Examples.Get(j.Images.Examples)
	if err := cmp.Or(err, unread); err != nil {
		return out, err
	}
	budget, err := ball(ctx, d, j.Attack)
	if err == nil {
		set, err = set.Rounded(ctx, budget)
	}
	if err != nil {
		return out, err
	}
	return Result{Images: set.Clean.Len()}, w.Examples.Put(ctx, job.ID, set)
}
