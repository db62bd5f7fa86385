package run

import (
	"context"
	"maps"
	"slices"

	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/torch"
)

// Temporary plans a command and does its jobs in this process, until one fails. Their outputs need no folder, and last
// until read returns. Examples are dropped once no job needs them, unless they are to be saved.
func Temporary(ctx context.Context, device torch.Device, command plan.Command, read func(*Outputs) error) error {
	return inputs.With(device, engine.Store{}, nil, func(o *inputs.Opener) error {
		o.Quiet = true
		p, err := command.Plan(ctx, o)
		if err != nil {
			return err
		}
		kept := examples.Temporary{}
		w, out := &jobs.Worker{Opener: o, Examples: kept}, &Outputs{Plan: p, Examples: kept, Results: map[string]*jobs.Result{}}
		if err := keepOpenAndCheck(ctx, w, p.Jobs); err != nil {
			return err
		}
		for i, j := range p.Jobs {
			if out.Results[j.ID], err = w.Run(ctx, j, ""); err != nil {
				return err
			}
			maps.DeleteFunc(kept, func(id string, _ examples.Set) bool {
				return id != p.Saved() && !slices.ContainsFunc(p.Jobs[i+1:], func(later *jobs.Job) bool { return slices.Contains(later.Needs, id) })
			})
		}
		if err := o.Unchanged(); err != nil {
			return err
		}
		return read(out)
	})
}

func keepOpenAndCheck(ctx context.Context, w *jobs.Worker, all []*jobs.Job) error {
	for _, j := range all {
		if err := w.KeepOpen(j.Models()...); err != nil {
			return err
		}
	}
	return w.Check(ctx, all)
}
