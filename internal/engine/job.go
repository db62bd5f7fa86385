// Package engine stores, schedules and runs jobs. It knows which files a job reads and
// writes, and nothing of what is in them.
//
// A job's folder is its whole state. Locks there keep processes apart, so any
// number of them may work on one store, and a killed one loses only its own job's time.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/internal/progress"
)

// A Job is a piece of work, with a folder of its own in a [Store].
type Job struct {
	ID, Label string
	Settings  json.RawMessage // all that a worker needs to do it

	Reads   []string // files of other jobs, as ID/NAME
	Writes  []string // files that it makes for others
	Resumes []string // files by which an interrupted attempt resumes
	Scratch []string // those of them that are of no use once it is done

	Size Size
}

// A Size is how long a job takes: jobs of one Pace take a time in proportion to their Work.
type Size struct {
	Pace string
	Work float64
}

// Needs lists the jobs that must be done first.
func (j *Job) Needs() (ids []string) {
	for _, file := range j.Reads {
		ids = append(ids, path.Dir(file))
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// A Record is the part of a job's result that names the content which it read and wrote. A result embeds it.
type Record struct {
	Seconds float64           `json:"seconds"`
	Files   map[string]stamp  `json:"files,omitempty"`  // that the job made, by name
	Inputs  map[string]string `json:"inputs,omitempty"` // the SHA-256 of each file of another job that it read, by ID/NAME

	// Outside has the SHA-256 of each file outside the store that only doing the job showed it to depend on, by its path.
	Outside map[string]string `json:"outside,omitempty"`
}

// outdated reports whether any of the outside files is now other than the job read it.
func (r *Record) outdated() bool {
	for path, digest := range r.Outside {
		if now, _ := stampOf(path, stamp{}); now.SHA256 != digest {
			return true
		}
	}
	return false
}

func (r *Record) record() *Record { return r }

// A Result is a pointer to a struct that embeds a [Record].
type Result interface{ record() *Record }

// Work does a job in its folder.
type Work func(ctx context.Context, dir string) (Result, error)

// ErrBusy says that another process is doing a job.
var ErrBusy = errors.New("another process is doing this job")

// Do runs a job, unless it is done. The lock lasts only as long as the process,
// so a killed job is free to be taken up again. place tells the log what it runs on.
func (s Store) Do(ctx context.Context, j *Job, place string, work Work) error {
	dir := s.Dir(j.ID)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrBusy
	}
	defer lock.Close()
	if audit := s.Audit([]*Job{j}); !audit.Done(j.ID) {
		s.ForgetFailure(j.ID)
		log := logIn(dir)
		log.printf("%s: started on %s by %s", j.Label, place, whereabouts())
		err := attempt(progress.Also(ctx, log), dir, j, audit.inputs(j), work)
		if err != nil {
			return log.ending(ctx, dir, err)
		}
		log.printf("done")
	}
	return s.Tidy(j)
}

// Tidy removes the scratch files of a job that is done.
func (s Store) Tidy(j *Job) error { return remove(s.Dir(j.ID), j.Scratch...) }

func remove(dir string, names ...string) (err error) {
	for _, name := range names {
		err = cmp.Or(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

// Begun is what a job's folder says of the work that was begun there.
type Begun struct {
	ID       string            `json:"id"`
	Label    string            `json:"label"`
	Needs    []string          `json:"needs,omitempty"`
	Settings json.RawMessage   `json:"settings"`
	Inputs   map[string]string `json:"inputs,omitempty"`
}

func attempt(ctx context.Context, dir string, j *Job, inputs map[string]string, work Work) error {
	stale := []string{ResultFile}
	if earlier, _ := ReadIntact[Begun](filepath.Join(dir, JobFile)); earlier != nil && earlier.Inputs != nil && !maps.Equal(earlier.Inputs, inputs) {
		stale = append(stale, j.Resumes...)
	}
	if earlier, _ := ReadIntact[Record](filepath.Join(dir, ResultFile)); earlier != nil && earlier.outdated() {
		stale = append(stale, j.Resumes...)
	}
	if err := remove(dir, stale...); err != nil {
		return err
	}
	if err := Write(filepath.Join(dir, JobFile), Begun{j.ID, j.Label, j.Needs(), j.Settings, inputs}); err != nil {
		return err
	}
	began := time.Now()
	out, err := work(ctx, dir)
	if err != nil {
		return err
	}
	r := out.record()
	r.Seconds, r.Inputs, r.Files = time.Since(began).Seconds(), inputs, map[string]stamp{}
	for _, name := range j.Writes {
		if r.Files[name], err = stampOf(filepath.Join(dir, name), stamp{}); err != nil {
			return err
		}
	}
	return Write(filepath.Join(dir, ResultFile), out)
}
