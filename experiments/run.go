package experiments

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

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
	p, err := newPlan(study)
	if err != nil {
		return nil, err
	}
	switch {
	case jobs == "":
		p.Store, err = lastStore(dir)
	case absolute(jobs) == absolute(filepath.Join(dir, ownStore)):
		p.Store = ownStore
	default:
		p.Store = absolute(jobs)
	}
	if err != nil {
		return nil, err
	}
	return &Run{dir: dir, plan: p}, nil
}

// lastStore returns the store that a run folder's plan names, so that a run does not start over for want of --jobs.
func lastStore(dir string) (string, error) {
	last, err := readStored[struct{ Store string }](filepath.Join(dir, planFile))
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

// JobsDir is the folder that holds the run's jobs.
func (r *Run) JobsDir() string { return string(r.store()) }

func (r *Run) store() store {
	if filepath.IsAbs(r.plan.Store) {
		return store(r.plan.Store)
	}
	return store(filepath.Join(r.dir, r.plan.Store))
}

func (r *Run) audit() *audit { return newAudit(r.store(), r.plan.Jobs) }

// pending lists the jobs that are not done: of those that are named, if any are.
func (r *Run) pending(only ...string) []*job {
	stored := r.audit()
	return slices.DeleteFunc(slices.Clone(r.plan.Jobs), func(j *job) bool {
		return len(only) > 0 && !slices.Contains(only, j.ID) || stored.done(j)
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
		q := r.queue(r.pending())
		err = q.work(ctx, func(j *job) error { return w.do(ctx, j) })
		return cmp.Or(err, q.outcome())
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
	if err := atomicfile.Check(filepath.Join(r.JobsDir(), resultFile)); err != nil && len(pending) > 0 {
		return err
	}
	if err := cmp.Or(r.checkOwnFiles(), w.check(ctx, pending)); err != nil {
		return err
	}
	if err := r.writePlan(ctx); err != nil {
		return err
	}
	w.store.forgetFailures(pending)
	for _, j := range r.plan.Jobs {
		if j.Settings.Train != nil && !slices.Contains(pending, j) {
			_ = os.Remove(filepath.Join(w.store.dir(j.ID), stateFile)) // left only by a kill at the job's very end
		}
	}
	return nil
}
