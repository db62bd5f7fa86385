package experiments

import (
	"archive/zip"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/advgap/advgap/models/checkpoint"
)

// A stamp is a file's content as a job left it. While the size and the time still match, the file is not read again.
type stamp struct {
	SHA256   string `json:"sha256"`
	Bytes    int64  `json:"bytes"`
	Modified int64  `json:"modified"` // in nanoseconds since 1970
}

var stamps sync.Map // the last stamp of each path

// stampOf returns a file's stamp. known is an earlier one, or zero.
func stampOf(path string, known stamp) (stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}, err
	}
	last, _ := stamps.LoadOrStore(path, known)
	for _, s := range []stamp{known, last.(stamp)} {
		if s.Bytes == info.Size() && s.Modified == info.ModTime().UnixNano() {
			return s, nil
		}
	}
	sum, err := digest(path)
	now := stamp{sum, info.Size(), info.ModTime().UnixNano()}
	if err == nil {
		stamps.Store(path, now)
	}
	return now, err
}

// An audit finds which stored results can be trusted. It reads each once.
//
// A job's identity names the jobs that it needs, but training again on another
// processor gives other weights. So a result also names the content that it read.
type audit struct {
	store   store
	jobs    map[string]*job
	stored  map[string]*result
	verdict map[string]bool
	err     error // the first that is not a file's damage
}

func newAudit(s store, jobs []*job) *audit {
	a := &audit{store: s, jobs: map[string]*job{}, stored: map[string]*result{}, verdict: map[string]bool{}}
	for _, j := range jobs {
		a.jobs[j.ID] = j
	}
	return a
}

// read returns a job's result as it is stored, or nil.
func (a *audit) read(id string) *result {
	out, seen := a.stored[id]
	if !seen && id != "" {
		var err error
		if out, err = readIntact[result](filepath.Join(a.store.dir(id), resultFile)); err != nil {
			a.err, out = cmp.Or(a.err, err), &result{} // It may be sound, so it is not to be replaced.
		} else if out != nil && out.Training == nil && out.Outcome == nil && out.Bounds == nil {
			out = nil
		}
		a.stored[id] = out
	}
	return out
}

// content is the SHA-256 of a job's file, given as ID/NAME, or "" if that is not known.
func (a *audit) content(file string) string {
	id, name := path.Split(file)
	if out := a.read(path.Clean(id)); out != nil && out.Files != nil {
		return out.Files[name].SHA256
	}
	now, _ := stampOf(filepath.Join(string(a.store), file), stamp{}) // A missing file contradicts nothing.
	return now.SHA256
}

// inputs names the content that a job would read now.
func (a *audit) inputs(j *job) map[string]string {
	inputs := map[string]string{}
	for _, file := range j.reads() {
		inputs[file] = a.content(file)
	}
	return inputs
}

// stale reports whether a job's result was computed from other content than the store has now.
func (a *audit) stale(j *job) bool {
	out := a.read(j.ID)
	return out != nil && slices.ContainsFunc(j.reads(), func(file string) bool {
		need := path.Dir(file)
		if other := a.jobs[need]; other != nil && a.stale(other) {
			return true
		}
		if out.Inputs == nil { // Results that name no content are trusted, until what they read is made again.
			return a.read(need) != nil && a.read(need).Files != nil
		}
		return a.read(need) != nil && cmp.Or(a.content(file), out.Inputs[file]) != out.Inputs[file]
	})
}

// current returns a job's result unless it is missing, damaged or stale. The job's own files need not be at hand.
func (a *audit) current(id string) *result {
	if j := a.jobs[id]; j == nil || a.stale(j) {
		return nil
	}
	return a.read(id)
}

// done reports whether a job has a current result and all its files, and those that it needs are done too.
func (a *audit) done(j *job) bool {
	done, judged := a.verdict[j.ID]
	if !judged {
		out := a.current(j.ID)
		done = out != nil && intact(a.store.dir(j.ID), j, out) &&
			!slices.ContainsFunc(j.Needs, func(id string) bool { return a.jobs[id] != nil && !a.done(a.jobs[id]) })
		a.verdict[j.ID] = done
	}
	return done
}

// intact reports whether a job's files are as it left them.
func intact(dir string, j *job, out *result) bool {
	return !slices.ContainsFunc(j.writes(), func(name string) bool {
		if left, stamped := out.Files[name]; stamped {
			now, err := stampOf(filepath.Join(dir, name), left)
			return os.IsNotExist(err) || err == nil && now.SHA256 != left.SHA256
		}
		return !parses(filepath.Join(dir, name))
	})
}

// parses stands in for a stamp where a result has none.
func parses(path string) bool {
	if filepath.Base(path) != examplesFile {
		_, err := checkpoint.Describe(path)
		return err == nil || errors.Is(err, fs.ErrPermission)
	}
	archive, err := zip.OpenReader(path)
	return err == nil && archive.Close() == nil || errors.Is(err, fs.ErrPermission)
}
