package engine

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// An Audit finds which stored results can be trusted. It reads each once.
//
// A job's identity names the jobs that it needs, but one of those may give other
// bytes on another CPU. So a result also names the content that it read.
type Audit struct {
	Err error // the first that is not a file's damage

	store   Store
	jobs    map[string]*Job
	records map[string]*Record
	done    map[string]bool
}

// Audit begins an audit of some jobs.
func (s Store) Audit(jobs []*Job) *Audit {
	a := &Audit{store: s, jobs: map[string]*Job{}, records: map[string]*Record{}, done: map[string]bool{}}
	for _, j := range jobs {
		a.jobs[j.ID] = j
	}
	return a
}

// read returns a job's record as it is stored, or nil.
func (a *Audit) read(id string) *Record {
	r, seen := a.records[id]
	if !seen {
		var err error
		if r, err = ReadIntact[Record](filepath.Join(a.store.Dir(id), ResultFile)); err != nil {
			a.Err, r = cmp.Or(a.Err, err), &Record{} // It may be sound, so it is not to be replaced.
		} else if r != nil && r.Seconds == 0 { // No job wrote this.
			r = nil
		}
		a.records[id] = r
	}
	return r
}

// content is the SHA-256 of a job's file, given as ID/NAME, or "" if that is not known.
func (a *Audit) content(file string) string {
	id, name := path.Dir(file), path.Base(file)
	if r := a.read(id); r != nil && r.Files != nil {
		return r.Files[name].SHA256
	}
	now, _ := stampOf(filepath.Join(a.store.Dir(id), name), stamp{}) // A missing file contradicts nothing.
	return now.SHA256
}

// inputs names the content that a job would read now.
func (a *Audit) inputs(j *Job) map[string]string {
	inputs := map[string]string{}
	for _, file := range j.Reads {
		inputs[file] = a.content(file)
	}
	return inputs
}

// stale reports whether a job's result was computed from other content than the store has now.
func (a *Audit) stale(j *Job) bool {
	r := a.read(j.ID)
	return r != nil && slices.ContainsFunc(j.Reads, func(file string) bool {
		need := path.Dir(file)
		if other := a.jobs[need]; other != nil && a.stale(other) {
			return true
		}
		if r.Inputs == nil { // Results that name no content are trusted, until what they read is made again.
			return a.read(need) != nil && a.read(need).Files != nil
		}
		return a.read(need) != nil && cmp.Or(a.content(file), r.Inputs[file]) != r.Inputs[file]
	})
}

// Current reports whether a job has a result that is neither damaged nor stale. Its own files need not be at hand.
func (a *Audit) Current(id string) bool {
	return a.jobs[id] != nil && a.read(id) != nil && !a.stale(a.jobs[id])
}

// Done reports whether a job has a current result and all its files, and those that it needs are done too.
func (a *Audit) Done(id string) bool {
	done, judged := a.done[id]
	if !judged {
		waits := func(need string) bool { return a.jobs[need] != nil && !a.Done(need) }
		done = a.Current(id) && a.intact(a.jobs[id]) && !a.read(id).outdated() && !slices.ContainsFunc(a.jobs[id].Needs(), waits)
		a.done[id] = done
	}
	return done
}

// doneByNow is [Audit.Done] for a job that another process may have done since.
func (a *Audit) doneByNow(id string) bool {
	if !a.done[id] {
		clear(a.records)
		maps.DeleteFunc(a.done, func(_ string, done bool) bool { return !done })
	}
	return a.Done(id)
}

// intact reports whether a job's files are as it left them.
func (a *Audit) intact(j *Job) bool {
	return !slices.ContainsFunc(j.Writes, func(name string) bool {
		file := filepath.Join(a.store.Dir(j.ID), name)
		left, stamped := a.read(j.ID).Files[name]
		if !stamped {
			return !a.store.Readable(file)
		}
		now, err := stampOf(file, left)
		return os.IsNotExist(err) || err == nil && now.SHA256 != left.SHA256
	})
}
