package experiments

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/ledger"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/yamlx"
)

// The locks of a run folder. The plan changes only under the first, and only while nobody shares the second.
const planLock, studyLock = ".lock", ".running"

const pollInterval = 200 * time.Millisecond

func (r *Run) lock(name string) *flock.Flock {
	return flock.New(filepath.Join(r.dir, name), flock.SetPermissions(0o666))
}

// withPlan calls f while no other process can change the folder's plan, and tells it whether that is the run's own.
func (r *Run) withPlan(ctx context.Context, f func(own bool) error) error {
	lock := r.lock(planLock)
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := engine.Read[plan](filepath.Join(r.dir, planFile))
	if err != nil {
		return err
	}
	return f(stored != nil && canonical(stored) == canonical(r.plan))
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
	return fault.Newf("another study, or this one with other settings, is running in %s; wait until it ends, or choose another folder", r.dir)
}

// checkOwnFiles refuses a folder in which the run would replace a file that advgap did not write, or add its figures to the data.
func (r *Run) checkOwnFiles() error {
	if err := (guard.Guard{Data: slices.Collect(maps.Values(r.plan.Files))}).CheckOutsideData(r.dir); err != nil {
		return err
	}
	names := ledger.Usual()
	if here := storeAt(r.dir); !here.Has("", planFile) && !here.Has("", ledger.File) {
		names = append(names, resolvedFile)
	}
	return ledger.Check(r.dir, names)
}

// writePlan makes the folder this study's. The report of any other goes first.
func (r *Run) writePlan(ctx context.Context) error {
	study, err := yamlx.Marshal(r.plan.Study)
	if err := cmp.Or(err, os.MkdirAll(r.dir, 0o777)); err != nil {
		return err
	}
	return r.withPlan(ctx, func(own bool) error {
		if !own {
			running := r.lock(studyLock)
			defer running.Close()
			if free, err := running.TryLock(); !free {
				return cmp.Or(err, r.taken())
			}
			if err := ledger.Replace(r.dir, nil); err != nil {
				return err
			}
			if err := engine.Write(filepath.Join(r.dir, planFile), r.plan); err != nil {
				return err
			}
		}
		if r.plan.Comparison != nil { // No study file would give it.
			return os.RemoveAll(filepath.Join(r.dir, resolvedFile))
		}
		return atomicfile.WriteBytes(filepath.Join(r.dir, resolvedFile), append([]byte(resolvedHeader), study...))
	})
}
