package run

import (
	"path/filepath"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/train"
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

// A JobStatus is how far one job is.
type JobStatus struct {
	ID    string   `json:"id"`
	Label string   `json:"label"`
	Needs []string `json:"needs,omitempty"` // jobs that must be done first
	State State    `json:"state"`
	Cause string   `json:"cause,omitempty"` // of a failure, or of waiting in spite of a result
	Dir   string   `json:"dir"`
	Log   string   `json:"log,omitempty"` // once it has started
}

// Status lists the run's jobs, each after those that it needs.
func (r *Run) Status() []JobStatus {
	stored := r.audit()
	list := make([]JobStatus, len(r.Plan.Jobs))
	for i, j := range r.Plan.Jobs {
		status := JobStatus{ID: j.ID, Label: j.Label, Needs: j.Needs, State: Waiting, Dir: r.Store.Dir(j.ID)}
		if stored.Done(j.ID) {
			status.State = Done
		} else if r.Store.Locked(j.ID) {
			status.State = Running
		} else if cause := r.Store.Failure(j.ID); cause != nil {
			status.State, status.Cause = Failed, cause.Error()
		} else if stored.Current(j.ID) {
			status.Cause = "a file that its result depends on has changed or gone"
		}
		if r.Store.Has(j.ID, engine.LogFile) {
			status.Log = filepath.Join(status.Dir, engine.LogFile)
		}
		list[i] = status
	}
	return list
}

// Outputs is what a plan's jobs have computed so far.
type Outputs struct {
	Plan      *plan.Plan
	Jobs      []JobStatus              // nil for a temporary store
	Results   map[string]*jobs.Result  // by ID; only those that can be trusted
	Trainings map[string]*train.Record // by ID; those of unfinished jobs too
	Corrected []string                 // the kinds of job that were done by a method which has since been corrected
	Examples  examples.Store
	Store     engine.Store
}

// Outputs reads what the run's jobs have stored. It needs no data and no device.
func (r *Run) Outputs() (*Outputs, error) {
	audit := r.audit()
	out := &Outputs{
		Plan: r.Plan, Jobs: r.Status(), Examples: examples.Folders(r.Store), Store: r.Store,
		Results: map[string]*jobs.Result{}, Trainings: map[string]*train.Record{},
	}
	for _, j := range r.Plan.Jobs {
		var err error
		dir := r.Store.Dir(j.ID)
		if audit.Current(j.ID) {
			if out.Results[j.ID], err = engine.Read[jobs.Result](filepath.Join(dir, engine.ResultFile)); r.Store.Dir(j.Settings.ID()) != dir {
				out.Corrected = lists.AddNew(out.Corrected, j.Settings.Kind())
			}
		}
		if t, isTraining := j.Settings.Work.(*jobs.Train); isTraining && err == nil {
			if done := out.Results[j.ID]; done != nil {
				out.Trainings[j.ID] = done.Training
			} else {
				out.Trainings[j.ID], err = engine.ReadIntact[train.Record](filepath.Join(dir, jobs.HistoryFile))
			}
			keepPhi(out.Trainings[j.ID], t.WatchPhi, dir)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, audit.Err
}

// keepPhi drops from a training's record any Φ that an earlier study measured in another convention.
func keepPhi(record *train.Record, wanted bounds.Convention, dir string) {
	if record == nil || wanted == "" {
		return
	}
	_, unnamed := upgradeJob(dir)
	for _, e := range record.History {
		if _, own := e.Measures[jobs.PhiMeasureIn(wanted)]; !own && (len(e.Measures) > 1 || unnamed != wanted) {
			delete(e.Measures, jobs.PhiMeasure)
		}
	}
}
