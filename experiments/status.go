package experiments

import (
	"path/filepath"

	"github.com/advgap/advgap/experiments/internal/engine"
)

// State is how far a job has come.
type State string

// The states of a job.
const (
	Waiting State = "waiting"
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
)

// JobStatus is a job and how far it has come.
type JobStatus struct {
	Job
	State State  `json:"state"`
	Cause string `json:"cause,omitempty"` // of a failure
	Dir   string `json:"dir"`
	Log   string `json:"log,omitempty"` // once it has started
}

// Status lists the run's jobs, each after those that it needs.
func (r *Run) Status() []JobStatus {
	jobs, stored := r.store(), r.audit()
	list := make([]JobStatus, len(r.plan.Jobs))
	for i, j := range r.plan.Jobs {
		status := JobStatus{Job: j.Job, State: Waiting, Dir: jobs.Dir(j.ID)}
		if stored.Done(j.ID) {
			status.State = Done
		} else if jobs.Locked(j.ID) {
			status.State = Running
		} else if cause := jobs.Failure(j.ID); cause != nil {
			status.State, status.Cause = Failed, cause.Error()
		}
		if jobs.Has(j.ID, engine.LogFile) {
			status.Log = filepath.Join(status.Dir, engine.LogFile)
		}
		list[i] = status
	}
	return list
}
