package experiments

import (
	"context"
	"fmt"
	"slices"
)

// warnOfInput warns of a model or of extra images that may not fit the data. The current job keeps the warning, even if an earlier one gave it.
func (w *worker) warnOfInput(ctx context.Context, path string, reasons ...string) {
	w.jobWarnings = addNew(w.jobWarnings, about(path, reasons)...)
	w.warnOf(ctx, path, reasons...)
}

// about makes a warning of each reason that is not "".
func about(subject string, reasons []string) (warnings []string) {
	for _, reason := range reasons {
		if reason != "" {
			warnings = append(warnings, subject+": "+reason)
		}
	}
	return warnings
}

// inputWarnings lists the reasons to doubt the data and the models of the job that has just run.
// They are stored with its result, since a report and a rerun open neither.
func (w *worker) inputWarnings(done work) (all []string) {
	_, sources := done.inputs()
	for _, src := range sources {
		if d := w.datasets[src.dataRef]; d != nil {
			all = addNew(addNew(all, d.Warnings...), d.seenWarning(src))
		}
	}
	return addNew(all, w.jobWarnings...)
}

// studyWarnings lists what a study's jobs have stored, each once however many models share it. A comparison gathers its own.
func (r *reader) studyWarnings(p *plan) (all []string) {
	if p.Comparison != nil {
		return nil
	}
	for _, j := range p.Jobs {
		stored := r.result(j.ID)
		all = addNew(all, stored.Warnings...)
		for _, weakness := range stored.Weaknesses {
			all = addNew(all, fmt.Sprintf("under %v, %s", j.Settings.Eval.Attack, weakness))
		}
	}
	return all
}

// addNew appends the warnings that a list lacks. "" is none.
func addNew(list []string, warnings ...string) []string {
	for _, warning := range warnings {
		if warning != "" && !slices.Contains(list, warning) {
			list = append(list, warning)
		}
	}
	return list
}
