package experiments

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/torch"
)

// A worker does jobs in one session, and keeps the data that they share.
type worker struct {
	session  *torch.Session
	store    store
	files    files
	datasets map[dataRef]*dataset
	warnings []string // given so far
	quiet    bool     // whether to leave it to the caller to show those
}

// withWorker calls f with a worker on device.
func withWorker(device torch.Device, jobs store, outside files, f func(*worker) error) error {
	return torch.Run(device, func(s *torch.Session) error {
		return f(&worker{session: s, store: jobs, files: outside, datasets: map[dataRef]*dataset{}})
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

// doubt warns of a model file or a job, for each reason that is not "".
func (w *worker) doubt(ctx context.Context, subject string, reasons ...string) {
	for _, reason := range reasons {
		if reason != "" {
			w.warn(ctx, subject+": "+reason)
		}
	}
}

// errBusy says that another process is doing a job.
var errBusy = errors.New("another process is doing this job")

// do runs a job, unless it is done. The lock lasts only as long as the
// process, so a killed job is free to be taken up again.
func (w *worker) do(ctx context.Context, j *job) error {
	dir := w.store.dir(j.ID)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errBusy
	}
	defer lock.Close()
	stored := newAudit(w.store, []*job{j})
	if !stored.done(j) {
		_ = os.Remove(filepath.Join(dir, failureFile)) // most have none
		log := logIn(dir)
		log.printf("%s: started on %v by %s", j.Label, w.session.Device(), whereabouts())
		switch err := w.attempt(progress.Also(ctx, log), j, stored.inputs(j)); {
		case err == nil:
			log.printf("done")
		case ctx.Err() != nil:
			log.printf("interrupted")
			return err
		default:
			if fault.OutOfMemory(err) {
				log.printf("%v", err)
				err = fault.ErrNoMemory
			}
			markFailed(dir, err)
			return err
		}
	}
	return os.RemoveAll(filepath.Join(dir, stateFile))
}

// begun is what a job's folder says of the work that was begun there.
type begun struct {
	job
	Inputs map[string]string `json:"inputs,omitempty"`
}

// begin clears a job's folder of what was computed from other inputs.
func begin(dir string, j *job, inputs map[string]string) error {
	stale := []string{resultFile}
	if earlier, _ := readIntact[begun](filepath.Join(dir, settingsFile)); earlier != nil && earlier.Inputs != nil && !maps.Equal(earlier.Inputs, inputs) {
		stale = append(stale, stateFile, historyFile)
	}
	for _, name := range stale {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return writeStored(filepath.Join(dir, settingsFile), begun{*j, inputs})
}

func (w *worker) attempt(ctx context.Context, j *job, inputs map[string]string) error {
	dir := w.store.dir(j.ID)
	if err := begin(dir, j, inputs); err != nil {
		return err
	}
	return w.session.Scope(func() error {
		began := time.Now()
		_, work := j.Settings.work()
		out, err := work.run(ctx, w, j.Label, dir)
		if err != nil {
			return err
		}
		lib := torch.Library()
		out.Environment = Environment{version.String(), lib.Version, w.session.Device().String(), lib.Threads}
		out.Seconds, out.Inputs, out.Files = time.Since(began).Seconds(), inputs, map[string]stamp{}
		for _, name := range j.writes() {
			if out.Files[name], err = stampOf(filepath.Join(dir, name), stamp{}); err != nil {
				return err
			}
		}
		return writeStored(filepath.Join(dir, resultFile), out)
	})
}
