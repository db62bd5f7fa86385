package run

import (
	"context"
	"io"

	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/probe"
	"github.com/advgap/advgap/torch"
)

// Execute prepares the run, and does each job that is not done, in this process.
// A job that fails is marked so, and the others go on. Several processes may
// execute one run at once.
func (r *Run) Execute(ctx context.Context, device torch.Device) error {
	return r.withWorker(device, func(w *jobs.Worker) error {
		if err := r.prepare(ctx, w); err != nil {
			return err
		}
		release, err := r.Hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		return r.queue(r.Pending()).Run(ctx, func(j *engine.Job) error { return w.Do(ctx, j) })
	})
}

// Dispatch does the pending jobs, or only the named ones, in a worker process for each command line.
func (r *Run) Dispatch(ctx context.Context, workers [][]string, only ...string) error {
	pending := r.Pending(only...)
	for _, id := range only {
		r.Store.ForgetFailure(id)
	}
	return r.queue(pending).Dispatch(ctx, workers, r.Plan.Files)
}

// Serve is the worker's side of [Run.Dispatch]. It does the jobs that it is
// sent until its input or ctx ends, or one fails: a failure can leave a GPU unusable
// to the process. The cause goes to out, and is not returned.
func Serve(ctx context.Context, device string, options torch.GPUOptions, in io.Reader, out io.Writer) error {
	return engine.Serve(ctx, in, out, func(serve func(engine.Handler) error) error {
		on, err := torch.FindDevice(device)
		if err == nil {
			on, err = on.With(options)
		}
		if err != nil {
			return err
		}
		return inputs.With(on, engine.Store{}, nil, func(o *inputs.Opener) error {
			if on != torch.CPU { // A GPU may be listed, and yet be full, broken or too old for this libtorch.
				if err := probe.Device(o.Session); err != nil {
					return err
				}
			}
			return serve(func(ctx context.Context, asked engine.Request) error {
				o.Store, o.Files = jobs.StoreAt(asked.Store.Path), asked.Outside
				o.Store.Folders = asked.Store.Folders
				return jobs.NewWorker(o).Do(ctx, asked.Job)
			})
		})
	})
}
