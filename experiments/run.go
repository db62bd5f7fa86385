package experiments

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// The files of a run folder, besides its report.
const (
	ownStore     = "jobs"
	planFile     = "plan.json"
	resolvedFile = "study.resolved.yaml"
)

// A Run is a study's plan, and the folder that its work goes in.
type Run struct {
	dir  string
	plan *plan
}

// NewRun plans a study, and writes nothing. jobs is a store to share with other
// runs; "" means the one that dir's last run used, or else dir's own. Named data
// sets are not needed yet.
func NewRun(study *Study, dir, jobs string) (*Run, error) {
	r := &Run{dir: dir, plan: &plan{Files: files{}}}
	var err error
	switch {
	case jobs == "":
		r.plan.Store, err = lastStore(dir)
	case absolute(jobs) == absolute(filepath.Join(dir, ownStore)):
		r.plan.Store = ownStore
	default:
		r.plan.Store = absolute(jobs)
	}
	if err := cmp.Or(r.plan.fill(study, r.store()), err); err != nil {
		return nil, err
	}
	return r, nil
}

// lastStore returns the store that a run folder's plan names, so that a run does not start over for want of --jobs.
func lastStore(dir string) (string, error) {
	last, err := engine.Read[struct{ Store string }](filepath.Join(dir, planFile))
	if last == nil || !filepath.IsAbs(last.Store) {
		return ownStore, err
	}
	if _, err := os.Stat(last.Store); err != nil {
		return "", fault.Newf("%s keeps its jobs in %w; give `jobs` their new place, or `jobs` %s to start over",
			dir, fault.In(last.Store, err), filepath.Join(dir, ownStore))
	}
	return last.Store, nil
}

// OpenRun opens a run folder.
func OpenRun(dir string) (*Run, error) {
	p, err := engine.Read[plan](filepath.Join(dir, planFile))
	if err == nil && p == nil {
		err = fault.Newf("%s is not a run folder: it has no %s; advgap run makes one", dir, planFile)
	}
	return &Run{dir: dir, plan: p}, err
}

// Dir is the run folder.
func (r *Run) Dir() string { return r.dir }

// Study is the study with its defaults filled in.
func (r *Run) Study() *Study { return r.plan.Study }

// JobsDir is the folder that holds the run's jobs.
func (r *Run) JobsDir() string { return r.store().Path }

func (r *Run) store() engine.Store {
	if filepath.IsAbs(r.plan.Store) {
		return storeAt(r.plan.Store)
	}
	return storeAt(filepath.Join(r.dir, r.plan.Store))
}

func (r *Run) audit() *engine.Audit { return r.store().Audit(forEngine(r.plan.Jobs...)) }

func (r *Run) queue(pending []*job) *engine.Queue {
	return r.store().Queue(forEngine(r.plan.Jobs...), forEngine(pending...))
}

// pending lists the jobs that are not done: of those that are named, if any are.
func (r *Run) pending(only ...string) []*job {
	stored := r.audit()
	return slices.DeleteFunc(slices.Clone(r.plan.Jobs), func(j *job) bool {
		return len(only) > 0 && !slices.Contains(only, j.ID) || stored.Done(j.ID)
	})
}

// Execute prepares the run, and does each job that is not done, in this process.
// A job that fails is marked so, and the others go on. Several processes may
// execute one run at once.
func (r *Run) Execute(ctx context.Context, device torch.Device) error {
	return withWorker(device, r.store(), r.plan.Files, func(w *worker) error {
		if err := r.prepare(ctx, w); err != nil {
			return err
		}
		release, err := r.Hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		return r.queue(r.pending()).Run(ctx, func(j *engine.Job) error { return w.do(ctx, j) })
	})
}

// Prepare checks the study against its data and models, so that a user's mistakes
// show before any work starts. It then writes the run folder, and lets failed jobs be tried again.
func (r *Run) Prepare(ctx context.Context) error {
	return withWorker(torch.CPU, r.store(), r.plan.Files, func(w *worker) error { return r.prepare(ctx, w) })
}

func (r *Run) prepare(ctx context.Context, w *worker) error {
	pending := r.pending()
	if err := atomicfile.Check(filepath.Join(r.dir, planFile)); err != nil {
		return err
	}
	if err := atomicfile.Check(filepath.Join(r.JobsDir(), engine.ResultFile)); err != nil && len(pending) > 0 {
		return err
	}
	if err := cmp.Or(r.checkOwnFiles(), r.check(ctx, w, pending)); err != nil {
		return err
	}
	if err := r.writePlan(ctx); err != nil {
		return err
	}
	for _, j := range pending {
		w.weigh(j)
	}
	r.linkBoard()
	stored := r.audit()
	for _, j := range forEngine(r.plan.Jobs...) {
		if stored.Done(j.ID) {
			_ = w.store.Tidy(j) // Only a kill at the job's very end leaves anything.
		} else {
			w.store.ForgetFailure(j.ID)
		}
	}
	return nil
}

// check is [worker.check], with what only a run needs: its outside models are tried before any job starts.
func (r *Run) check(ctx context.Context, w *worker, pending []*job) error {
	if err := w.check(ctx, pending); err != nil {
		return err
	}
	for _, j := range pending {
		if e := j.Settings.Eval; e != nil {
			if err := w.checkLabels(ctx, e.Model, e.Images); err != nil {
				return err
			}
		}
	}
	if r.plan.Comparison != nil {
		return nil
	}
	return w.checkHeldOut(ctx, pending)
}
