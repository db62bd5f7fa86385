// Package inputs opens the models and the data that jobs name. It checks that they fit each other, that their files
// do not change while they are read, and which images a model was trained on.
package inputs

import (
	"cmp"
	"context"

	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// An Opener opens models and data in one session, and keeps what several jobs share.
type Opener struct {
	Session *torch.Session
	Store   engine.Store // of the jobs that train models
	Files   Files
	Quiet   bool // whether warnings are only recorded, and not printed

	datasets  map[DataRef]*Dataset
	kept      map[ModelRef]checkpoint.Opened
	served    map[servedKey]checkpoint.Opened
	snapshots map[outsideInput]snapshot.Snapshot // from before each was first read
	reading   map[outsideInput]bool              // by the current job
	checked   map[string]bool

	printed     []string // warnings
	jobWarnings []string
}

// With calls f with an opener on a device. It fails if a file that f read has changed since.
func With(device torch.Device, store engine.Store, files Files, f func(*Opener) error) error {
	return torch.Run(device, func(s *torch.Session) error {
		o := &Opener{
			Session: s, Store: store, Files: files, datasets: map[DataRef]*Dataset{}, kept: map[ModelRef]checkpoint.Opened{},
			served:    map[servedKey]checkpoint.Opened{},
			snapshots: map[outsideInput]snapshot.Snapshot{}, reading: map[outsideInput]bool{}, checked: map[string]bool{},
		}
		err := f(o)
		return cmp.Or(o.Unchanged(), err)
	})
}

// Once runs a check in a scope of its own, unless one with the same key has run.
func (o *Opener) Once(check func() error, key ...any) error {
	text := canon.JSON(key)
	if o.checked[text] {
		return nil
	}
	o.checked[text] = true
	return o.Session.Scope(check)
}

// Warn prints each warning that it has not printed yet.
func (o *Opener) Warn(ctx context.Context, warnings ...string) {
	known := len(o.printed)
	if o.printed = lists.AddNew(o.printed, warnings...); !o.Quiet {
		for _, warning := range o.printed[known:] {
			progress.Printf(ctx, "warning: %s", warning)
		}
	}
}

// WarnOfInput warns of a model or of data. The current job stores the warning, even if an earlier job printed it.
func (o *Opener) WarnOfInput(ctx context.Context, path string, reasons ...string) {
	o.jobWarnings = lists.AddNew(o.jobWarnings, About(path, reasons)...)
	o.Warn(ctx, About(path, reasons)...)
}

// WarningsOf runs a job that reads some sources, and returns the warnings about its data and its models.
// They are stored with its result, since a report opens neither.
func (o *Opener) WarningsOf(sources []Source, job func() error) (all []string, err error) {
	o.jobWarnings = nil
	err = o.Session.Scope(job)
	for _, src := range sources {
		if d := o.datasets[src.DataRef]; d != nil {
			all = lists.AddNew(all, d.warnings(src)...)
		}
	}
	return lists.AddNew(all, o.jobWarnings...), err
}

// About makes a warning of each reason that is not "".
func About(subject string, reasons []string) (warnings []string) {
	for _, reason := range reasons {
		if reason != "" {
			warnings = append(warnings, subject+": "+reason)
		}
	}
	return warnings
}
