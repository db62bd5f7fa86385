package run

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
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/ledger"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/yamlx"
)

// The locks of a run folder. The plan changes only under the first, and only while nobody shares the second.
const planLock, studyLock = ".lock", ".running"

const pollInterval = 200 * time.Millisecond

func (r *Run) lock(name string) *flock.Flock {
	return flock.New(filepath.Join(r.Dir, name), flock.SetPermissions(0o666))
}

// withPlan calls f while no other process can change the folder's plan, and tells it whether that is the run's own.
func (r *Run) withPlan(ctx context.Context, f func(own bool) error) error {
	lock := r.lock(planLock)
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := engine.Read[plan.Plan](filepath.Join(r.Dir, planFile))
	if err != nil {
		return err
	}
	return f(stored != nil && canon.JSON(stored) == canon.JSON(r.Plan))
}

// Hold keeps other studies out of a prepared run's folder until release is
// called, so that a report written meanwhile stands beside its own study.
// Other processes may still work on the same study.
func (r *Run) Hold(ctx context.Context) (release func(), err error) {
	lock := r.lock(studyLock)
	err = r.withPlan(ctx, func(own bool) error {
		if !own {
			return r.taken()
		}
		return lock.RLock()
	})
	return func() { _ = lock.Close() }, err
}

func (r *Run) taken() error {
	return fault.Newf("another study, or this one with other settings, is running in %s; wait until it ends, or choose another folder", r.Dir)
}

// checkOwnFiles refuses a folder in which the run would replace a file that advgap did not write, or add its figures to the data.
func (r *Run) checkOwnFiles() error {
	if err := (guard.Guard{Data: slices.Collect(maps.Values(r.Plan.Files))}).CheckOutsideData(r.Dir); err != nil {
		return err
	}
	names := ledger.Usual()
	if here := jobs.StoreAt(r.Dir); !here.Has("", planFile) && !here.Has("", ledger.File) {
		names = append(names, experiments.ResolvedFile)
	}
	return ledger.Check(r.Dir, names)
}

// writePlan makes the folder this study's. The report of any other goes first.
func (r *Run) writePlan(ctx context.Context) error {
	study, err := yamlx.Marshal(r.Plan.Study)
	if err := cmp.Or(err, os.MkdirAll(r.Dir, 0o777)); err != nil {
		return err
	}
	return r.withPlan(ctx, func(own bool) error {
		if !own {
			running := r.lock(studyLock)
			defer running.Close()
			if free, err := running.TryLock(); !free {
				return cmp.Or(err, r.taken())
			}
			if err := ledger.Replace(r.Dir, nil); err != nil {
				return err
			}
			if err := engine.Write(filepath.Join(r.Dir, planFile), r.Plan); err != nil {
				return err
			}
		}
		if r.Plan.Comparison != nil { // No study file would give it.
			return os.RemoveAll(filepath.Join(r.Dir, experiments.ResolvedFile))
		}
		return atomicfile.WriteBytes(filepath.Join(r.Dir, experiments.ResolvedFile), append([]byte(experiments.ResolvedHeader), study...))
	})
}
