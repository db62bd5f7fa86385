package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/torch"
)

// A Worker does jobs in one session.
type Worker struct {
	*inputs.Opener
	Examples examples.Store

	planned map[string]*Job // by ID: those that are being checked or estimated
}

// NewWorker returns a worker on the opener's store.
func NewWorker(o *inputs.Opener) *Worker {
	return &Worker{Opener: o, Examples: examples.Folders(o.Store)}
}

// Run does a job, and stores no result.
func (w *Worker) Run(ctx context.Context, j *Job, dir string) (*Result, error) {
	var out Result
	warnings, err := w.WarningsOf(j.Settings.manifest().images, func() (err error) {
		out, err = j.Settings.run(ctx, w, j, dir)
		return err
	})
	lib := torch.Library()
	out.Warnings, out.Environment = warnings, Environment{version.String(), lib.Version, w.Session.Device().String(), lib.Threads}
	return &out, err
}

// Do does a job in its folder of the store, unless it is done.
func (w *Worker) Do(ctx context.Context, stored *engine.Job) error {
	j := &Job{ID: stored.ID, Label: stored.Label}
	if json.Unmarshal(stored.Settings, &j.Settings) != nil || j.Settings.ID() != j.ID {
		return errors.New("another version of advgap, or a program with other registrations, planned this job; run the study again")
	}
	return w.Store.Do(ctx, stored, w.Session.Device().String(), func(ctx context.Context, dir string) (engine.Result, error) {
		_ = w.EndJob() // What earlier work read does not concern this job.
		_, _ = plugin.TakeFiles()
		out, err := w.Run(ctx, j, dir)
		if err == nil {
			out.Outside, err = plugin.TakeFiles()
		}
		return out, cmp.Or(w.EndJob(), err)
	})
}

// images opens a source: its clean images, or the adversarial examples that a job made of them.
func (w *Worker) images(ctx context.Context, src inputs.Source) (*inputs.Dataset, *data.Images, error) {
	if src.Examples == "" {
		return w.Images(ctx, src)
	}
	d, err := w.Dataset(ctx, src.DataRef)
	set, unread := w.Examples.Get(src.Examples)
	if src.Clean {
		return d, set.Clean, cmp.Or(err, unread)
	}
	return d, set.Attacked, cmp.Or(err, unread)
}
