package experiments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/torch"
)

// The files of a run folder, besides its jobs and its report.
const (
	planFile     = "plan.json"
	resolvedFile = "study.resolved.yaml"
)

// A Run is a study's plan, and the folder that its work goes in.
type Run struct {
	dir  string
	plan *plan
}

// NewRun plans a study, and writes nothing. jobs is a store to share with other
// runs; "" keeps the jobs in the run folder. Named data sets are not needed yet.
func NewRun(study *Study, dir, jobs string) (*Run, error) {
	p, err := newPlan(study)
	if err != nil {
		return nil, err
	}
	if p.Store = "jobs"; jobs != "" {
		p.Store = absolute(jobs)
	}
	return &Run{dir: dir, plan: p}, nil
}

// OpenRun opens a run folder.
func OpenRun(dir string) (*Run, error) {
	p, err := readStored[plan](filepath.Join(dir, planFile))
	if err == nil && p == nil {
		err = fault.Newf("%s is not a run folder: it has no %s; advgap run makes one", dir, planFile)
	}
	return &Run{dir: dir, plan: p}, err
}

// Dir is the run folder.
func (r *Run) Dir() string { return r.dir }

// Study is the study with its defaults filled in.
func (r *Run) Study() *Study { return r.plan.Study }

func (r *Run) store() store {
	if filepath.IsAbs(r.plan.Store) {
		return store(r.plan.Store)
	}
	return store(filepath.Join(r.dir, r.plan.Store))
}

func (r *Run) pending() []*job {
	return slices.DeleteFunc(slices.Clone(r.plan.Jobs), func(j *job) bool { return r.store().has(j.ID, resultFile) })
}

// Execute checks the study against its data and models, writes the run folder,
// and does each job that is not done. A job that fails is marked so, and the
// others go on. Several processes may execute one run at once.
func (r *Run) Execute(ctx context.Context, device torch.Device) error {
	return withWorker(device, r.store(), r.plan.Files, func(w *worker) error {
		if err := r.prepare(ctx, w); err != nil {
			return err
		}
		return w.drain(ctx, r.pending())
	})
}

// prepare finds a user's mistakes before any work starts, and then writes the plan.
func (r *Run) prepare(ctx context.Context, w *worker) error {
	pending := r.pending()
	if err := w.check(ctx, pending); err != nil {
		return err
	}
	study, err := yamlx.Marshal(r.plan.Study)
	if err != nil {
		return err
	}
	if err := writeStored(filepath.Join(r.dir, planFile), r.plan); err != nil {
		return err
	}
	for _, j := range pending {
		_ = os.Remove(filepath.Join(r.store().dir(j.ID), failureFile)) // most have none
	}
	return atomicfile.WriteBytes(filepath.Join(r.dir, resolvedFile), study)
}

// check opens the data and the outside models that jobs read, each once.
func (w *worker) check(ctx context.Context, jobs []*job) error {
	checked := map[any]bool{}
	once := func(key any, check func() error) error {
		if checked[key] {
			return nil
		}
		checked[key] = true
		return w.session.Scope(check)
	}
	for _, j := range jobs {
		_, work := j.Settings.work()
		models, sources := work.inputs()
		d, err := w.dataset(ctx, sources[0].dataRef)
		if err != nil {
			return err
		}
		for _, src := range sources {
			err = cmp.Or(err, once(src.attackedBy(""), func() error { _, _, err := d.positions(src); return err }))
		}
		for _, m := range models {
			if m.Job == "" {
				err = cmp.Or(err, once([2]any{m, d}, func() error { _, err := w.classifier(ctx, m, d); return err }))
			}
		}
		if err = cmp.Or(err, ctx.Err(), w.session.Scope(func() error { return work.check(ctx, w) })); err != nil {
			return err
		}
	}
	return nil
}

// drain does the jobs in order, and waits for those that another process has taken.
func (w *worker) drain(ctx context.Context, pending []*job) error {
	const poll = 200 * time.Millisecond
	total, finished := len(pending), 0
	var failures []error
	lost := map[string]bool{} // failed, or in need of a job that did
	for len(pending) > 0 {
		var later []*job
		for _, j := range pending {
			if slices.ContainsFunc(j.Needs, func(id string) bool { return lost[id] }) {
				lost[j.ID] = true
				continue
			}
			began := time.Now()
			switch err := w.take(ctx, j); {
			case ctx.Err() != nil:
				return ctx.Err()
			case errors.Is(err, errBusy):
				later = append(later, j)
			case err != nil:
				lost[j.ID], failures = true, append(failures, fmt.Errorf("%s: %s", j.Label, err.Error()))
				progress.Printf(ctx, "failed: %v", failures[len(failures)-1])
			default:
				finished++
				progress.Printf(ctx, "[%d/%d] %s: %v", finished, total, j.Label, time.Since(began).Round(100*time.Millisecond))
			}
		}
		if pending = later; later != nil {
			time.Sleep(poll)
		}
	}
	if failures != nil {
		return fmt.Errorf("%d of %d jobs failed, and %d wait on them; the next run tries them again. The first was %w",
			len(failures), total, len(lost)-len(failures), failures[0])
	}
	return nil
}

// take does a job if it is ready, unless another process has just failed at it.
func (w *worker) take(ctx context.Context, j *job) error {
	if cause, err := os.ReadFile(filepath.Join(w.store.dir(j.ID), failureFile)); err == nil {
		return errors.New(strings.TrimSpace(string(cause)))
	}
	if slices.ContainsFunc(j.Needs, func(id string) bool { return !w.store.has(id, resultFile) }) {
		return errBusy
	}
	return w.do(ctx, j, w.store.dir(j.ID))
}
