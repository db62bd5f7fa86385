package experiments

import (
	"context"
	"io"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/probe"
	"github.com/advgap/advgap/torch"
)

// Dispatch does the jobs of a prepared run in worker processes, one for each
// command line; each must call [Serve]. If jobs are named, it does only those.
//
// Unlike [Run.Execute], it outlives a job that the system kills for its memory:
// that job is marked failed, and a new worker goes on with the others.
func (r *Run) Dispatch(ctx context.Context, workers [][]string, only ...string) error {
	pending := r.pending(only...)
	for _, id := range only {
		r.store().ForgetFailure(id)
	}
	return r.queue(pending).Dispatch(ctx, workers, r.plan.Files)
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
		return withWorker(on, engine.Store{}, nil, func(w *worker) error {
			if on != torch.CPU { // A GPU may be listed, and yet be full, broken or too old for this libtorch.
				if err := probe.Device(w.session); err != nil {
					return err
				}
			}
			return serve(func(ctx context.Context, asked engine.Request) error {
				w.store, w.files = storeAt(asked.Store.Path), asked.Outside
				return w.do(ctx, asked.Job)
			})
		})
	})
}
