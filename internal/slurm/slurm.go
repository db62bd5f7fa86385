// Package slurm submits a run's jobs to a Slurm cluster.
//
// Jobs of one depth in the graph form a job array, which starts when the arrays
// before it have ended, however they ended. A last job writes the report. Slurm's
// own queue says what has been submitted, so there is no record to go stale.
package slurm

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/run"
)

// folder holds the batches in a store of jobs, and Slurm's output in a run folder.
const folder = "slurm"

// A Submission says what [Submit] did. It is zero if every job was done.
type Submission struct {
	Submitted int      `json:"submitted"`  // jobs
	Queued    int      `json:"queued"`     // jobs that Slurm had already
	Arrays    []string `json:"arrays"`     // Slurm's numbers for the new arrays
	ReportJob string   `json:"report_job"` // and for the job that writes the report
}

// A submitter submits one run.
type submitter struct {
	experiments.Slurm
	planned  *run.Run
	program  string
	dir      string
	store    string
	maxArray int
}

// Submit prepares a run, and queues each job that is neither done nor queued.
// program is the path of advgap on the cluster's nodes.
func Submit(ctx context.Context, planned *run.Run, program string) (_ Submission, err error) {
	s := submitter{Slurm: planned.Plan.Study.Slurm, planned: planned, program: program}
	if s.maxArray, err = maxArraySize(ctx); err != nil {
		return Submission{}, err
	}
	if err := planned.Prepare(ctx); err != nil {
		return Submission{}, err
	}
	if s.dir, err = prepare(planned.Dir); err != nil {
		return Submission{}, err
	}
	if s.store, err = prepare(planned.Store.Path); err != nil {
		return Submission{}, err
	}
	lock := flock.New(filepath.Join(s.store, folder, "lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return Submission{}, err
	}
	defer lock.Close()
	return s.submit(ctx)
}

// prepare makes dir's folder for Slurm, and returns dir's absolute path, with links resolved.
func prepare(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err := cmp.Or(err, os.MkdirAll(filepath.Join(dir, folder), 0o777)); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func (s submitter) submit(ctx context.Context) (Submission, error) {
	queued, err := s.queue(ctx)
	if err != nil {
		return Submission{}, err
	}
	// After the queue: a job that ends in between is then seen as queued or as done, never as neither.
	undone := slices.DeleteFunc(s.planned.Status(), func(j run.JobStatus) bool { return j.State == run.Done })
	if len(undone) == 0 {
		return Submission{}, nil
	}
	if report, ok := s.covers(queued, undone); ok {
		return Submission{Queued: len(undone), Arrays: []string{}, ReportJob: report}, nil
	}
	// What has not started has the wrong settings or dependencies now, so it is queued anew.
	if err := cancelPending(ctx, s.own(queued)); err != nil {
		return Submission{}, err
	}
	if queued, err = s.queue(ctx); err != nil {
		return Submission{}, err
	}
	return s.submitRest(ctx, queued)
}

// own returns the tasks that were submitted for this run folder.
func (s submitter) own(tasks []task) []task {
	return lists.Where(tasks, func(t task) bool { return t.Run == s.dir })
}

// covers reports whether the queue holds every job and the report, as the study now asks for them.
func (s submitter) covers(queued []task, undone []run.JobStatus) (report string, ok bool) {
	for _, t := range s.own(queued) {
		if t.pending && t.name() != s.batch(t.Jobs).name() {
			return "", false
		}
		if t.pending && t.Jobs == nil {
			report = t.id
		}
	}
	tasks := byJob(queued)
	return report, report != "" && !slices.ContainsFunc(undone, func(j run.JobStatus) bool { return tasks[j.ID] == "" })
}

func (s submitter) submitRest(ctx context.Context, queued []task) (Submission, error) {
	tasks := byJob(queued)
	levels, awaited := split(s.planned.Status(), tasks)
	out := Submission{Queued: len(awaited), Arrays: []string{}}
	var before []string // what the next array waits for
	if s.MaxRunning > 0 {
		// Slurm caps each array alone, so under a cap only one runs at a time.
		before = lists.Each(s.own(queued), func(t task) string { return t.id })
	}
	for _, level := range levels {
		var arrays []string
		for chunk := range slices.Chunk(level, s.maxArray) {
			var jobs []string
			after := slices.Clone(before)
			for _, j := range chunk {
				jobs = append(jobs, j.ID)
				for _, need := range j.Needs {
					after = append(after, awaited[need])
				}
			}
			array, err := s.sbatch(ctx, s.batch(jobs), after)
			if err != nil {
				return out, err
			}
			if arrays = append(arrays, array); s.MaxRunning > 0 {
				before = []string{array}
			}
			out.Submitted += len(jobs)
		}
		before, out.Arrays = arrays, append(out.Arrays, arrays...)
	}
	var err error
	out.ReportJob, err = s.sbatch(ctx, s.batch(nil), slices.AppendSeq(before, maps.Values(awaited)))
	return out, err
}

// split sorts the jobs that are not done into those that have a task, and levels
// of those that have none. A job's level is past those of the jobs that it needs.
func split(jobs []run.JobStatus, tasks map[string]string) (levels [][]run.JobStatus, awaited map[string]string) {
	awaited = map[string]string{}
	next := map[string]int{} // the first level that may need a job
	for _, j := range jobs {
		if j.State == run.Done {
			continue
		}
		if tasks[j.ID] != "" {
			awaited[j.ID] = tasks[j.ID]
			continue
		}
		level := 0
		for _, need := range j.Needs {
			level = max(level, next[need])
		}
		if level == len(levels) {
			levels = append(levels, nil)
		}
		levels[level], next[j.ID] = append(levels[level], j), level+1
	}
	return levels, awaited
}
