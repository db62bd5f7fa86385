package experiments

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A worker does jobs in one session, and keeps the data that they share.
type worker struct {
	session  *torch.Session
	store    engine.Store
	files    files
	datasets map[dataRef]*dataset
	models   map[modelRef]*models.Model // that are kept open
	warnings []string                   // given so far
	quiet    bool                       // whether to leave it to the caller to show those

	snapshots map[outsideInput]snapshot.Snapshot // from before each was first read
	reading   map[outsideInput]bool              // by the current job

	labelsChecked map[[2]any]bool // by model and data

	jobWarnings []string // of the current job's models and extra images
}

// withWorker calls f with a worker on device.
func withWorker(device torch.Device, jobs engine.Store, outside files, f func(*worker) error) error {
	return torch.Run(device, func(s *torch.Session) error {
		w := &worker{
			session: s, store: jobs, files: outside, datasets: map[dataRef]*dataset{},
			snapshots: map[outsideInput]snapshot.Snapshot{}, reading: map[outsideInput]bool{}, labelsChecked: map[[2]any]bool{},
		}
		err := f(w)
		return cmp.Or(w.unchanged(), err)
	})
}

// warn gives a warning once. "" is none.
func (w *worker) warn(ctx context.Context, warning string) {
	if warning != "" && !slices.Contains(w.warnings, warning) {
		if w.warnings = append(w.warnings, warning); !w.quiet {
			progress.Printf(ctx, "warning: %s", warning)
		}
	}
}

// warnOf warns of a model file or a job, for each reason that is not "".
func (w *worker) warnOf(ctx context.Context, subject string, reasons ...string) {
	for _, warning := range about(subject, reasons) {
		w.warn(ctx, warning)
	}
}

// do runs a job, unless it is done.
func (w *worker) do(ctx context.Context, j *engine.Job) error {
	var c settings
	if json.Unmarshal(j.Settings, &c) != nil || newJob("", c).ID != j.ID {
		return errors.New("another version of advgap, or a program with other registrations, planned this job; run the study again")
	}
	device := w.session.Device().String()
	return w.store.Do(ctx, j, device, func(ctx context.Context, dir string) (engine.Result, error) {
		var out result
		clear(w.reading)
		defer clear(w.reading)
		err := w.session.Scope(func() (err error) {
			_, work := c.work()
			w.jobWarnings = nil
			if out, err = work.run(ctx, w, j.Label, dir); err == nil {
				out.Warnings = w.inputWarnings(work)
			}
			return err
		})
		lib := torch.Library()
		out.Environment = Environment{version.String(), lib.Version, device, lib.Threads}
		return &out, cmp.Or(w.unchanged(), err)
	})
}
