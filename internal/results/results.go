// Package results turns what jobs have computed into rows: a substitute, and its transfer to each target.
package results

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/torch"
)

// Results is what a plan's jobs have computed so far. What is not yet measured is nil, or an undefined [eval.Rate].
type Results struct {
	Study        *experiments.Study
	Comparison   *plan.Comparison // nil unless the plan is an evaluation's
	Substitutes  []*Substitute    // In an evaluation, there is one for each source and attack.
	Targets      []*Target        // of a study
	Jobs         []run.JobStatus
	Environments []jobs.Environment // each that a job ran on
	Warnings     []string           // about the run as a whole

	shared []string // those of them that concern every row of an evaluation
}

// A reader makes rows of outputs.
type reader struct{ *run.Outputs }

// result returns an empty result for a job that has none.
func (r reader) result(id string) *jobs.Result { return cmp.Or(r.Results[id], &jobs.Result{}) }

func (r reader) outcome(id string) *eval.Outcome { return r.result(id).Outcome }

// Read reads what a run has stored. It needs no data and no device.
func Read(stored *run.Run) (*Results, error) {
	outputs, err := stored.Outputs()
	if err != nil {
		return nil, err
	}
	return reader{outputs}.read(), nil
}

// Compute does a command's jobs with no run folder, and saves its examples if it asks for that.
func Compute(ctx context.Context, device torch.Device, command plan.Command) (out *Results, err error) {
	err = run.Temporary(ctx, device, command, func(outputs *run.Outputs) error {
		out = reader{outputs}.read()
		return reader{outputs}.save(ctx)
	})
	return out, err
}

func (r reader) read() *Results {
	out := &Results{Study: r.Plan.Study, Comparison: r.Plan.Comparison, Jobs: r.Jobs}
	if r.Corrected != nil {
		out.Warnings = []string{fmt.Sprintf("An earlier advgap did this run's %s jobs, by a method that has since been corrected, so their values "+
			"may be wrong. Give its command again to correct them; the other jobs are kept.", names.Join(r.Corrected))}
	}
	for _, j := range r.Plan.Jobs {
		stored := r.result(j.ID)
		out.Environments = lists.AddNew(out.Environments, stored.Environment)
		out.shared = lists.AddNew(out.shared, stored.Warnings...)
	}
	if out.Comparison != nil {
		r.readComparison(out)
		out.warnOfSets()
	} else {
		r.readStudy(out)
	}
	return out
}
