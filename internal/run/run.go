// Package run does a plan's jobs: in a run folder, in a training's folder, or in a temporary store.
package run

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// The files of a run folder, besides its report and its study.
const (
	ownStore = "jobs"
	planFile = "plan.json"
)

// A Run is a plan, and the folder that its work goes in.
type Run struct {
	Dir   string
	Plan  *plan.Plan
	Store engine.Store

	sizes map[string]engine.Size // of the pending jobs, once it is prepared
}

// New plans a command, and writes nothing. jobsDir is a store to share with other
// runs; "" means the one that dir's last run used, or else dir's own.
func New(ctx context.Context, command plan.Command, dir, jobsDir string) (*Run, error) {
	var p *plan.Plan
	err := inputs.With(torch.CPU, engine.Store{}, inputs.Files{}, func(o *inputs.Opener) (err error) {
		p, err = command.Plan(progress.To(ctx, io.Discard), o) // Preparing the run prints the notes.
		return err
	})
	if err != nil {
		return nil, err
	}
	for key, path := range p.Files {
		if _, named := datasets.Known(path); !named {
			p.Files[key] = inputs.Absolute(path)
		}
	}
	switch {
	case jobsDir == "":
		p.Store, err = lastStore(dir)
	case inputs.Absolute(jobsDir) == inputs.Absolute(filepath.Join(dir, ownStore)):
		p.Store = ownStore
	default:
		p.Store = inputs.Absolute(jobsDir)
	}
	return inFolder(dir, p), err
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

// Open opens a run folder.
func Open(dir string) (*Run, error) {
	p, err := engine.Read[plan.Plan](filepath.Join(dir, planFile))
	if p == nil {
		return nil, cmp.Or(err, fault.Newf("%s is not a run folder: it has no %s; advgap run makes one", dir, planFile))
	}
	return inFolder(dir, p), nil
}

func inFolder(dir string, p *plan.Plan) *Run {
	r := &Run{Dir: dir, Plan: p, Store: jobs.StoreAt(p.Store), sizes: map[string]engine.Size{}}
	if !filepath.IsAbs(p.Store) {
		r.Store.Path = filepath.Join(dir, p.Store)
	}
	r.Store.Folders = formerFolders(r.Store.Path)
	return r
}

func (r *Run) forEngine(all []*jobs.Job) (described []*engine.Job) {
	for i, j := range all {
		described = append(described, j.ForEngine())
		described[i].Size = r.sizes[j.ID]
	}
	return described
}

func (r *Run) audit() *engine.Audit { return r.Store.Audit(r.forEngine(r.Plan.Jobs)) }

func (r *Run) queue(pending []*jobs.Job) *engine.Queue {
	return r.Store.Queue(r.forEngine(r.Plan.Jobs), r.forEngine(pending))
}

// Pending lists the jobs that are not done: of those that are named, if any are.
func (r *Run) Pending(only ...string) []*jobs.Job {
	stored := r.audit()
	return slices.DeleteFunc(slices.Clone(r.Plan.Jobs), func(j *jobs.Job) bool {
		return len(only) > 0 && !slices.Contains(only, j.ID) || stored.Done(j.ID)
	})
}

func (r *Run) withWorker(device torch.Device, f func(*jobs.Worker) error) error {
	return inputs.With(device, r.Store, r.Plan.Files, func(o *inputs.Opener) error { return f(jobs.NewWorker(o)) })
}
