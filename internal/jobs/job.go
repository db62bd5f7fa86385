// Package jobs has the kinds of work that advgap does. Each kind registers itself in the file of its name.
//
// A job's ID is a hash of its settings, the jobs that it needs and the content of outside files. So a study's
// whole graph is known before anything runs, finished work is reused, and stale work never is.
package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"reflect"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/plugin"
)

// Work is the settings of one kind of job. They name no path, and are stored as JSON.
type Work interface {
	manifest() manifest
	// check finds, quickly, what would make the job fail for a user's mistake.
	check(ctx context.Context, w *Worker) error
	// cost estimates the job's time and disk.
	cost(c *Clock) Cost
	// run does the job, and returns its result. dir is its folder, unless the store is temporary.
	run(ctx context.Context, w *Worker, j *Job, dir string) (Result, error)
}

// A manifest lists what a job reads and writes.
type manifest struct {
	models   []inputs.ModelRef // A job that writes a model takes its network from the first.
	start    *inputs.ModelRef  // an outside model that need not fit the data
	attack   *attacks.Settings // nil if it makes none
	images   []inputs.Source   // at least one
	writes   []string          // files for other jobs
	resumes  []string          // files from which an interrupted attempt resumes
	scratch  []string          // those of them that are of no use once it is done
	versions string            // of the registered methods that it uses
	identity Work              // the settings that its result depends on; nil means all
}

type kind struct {
	name    string
	version int
}

var kinds = map[reflect.Type]kind{}

// register adds a kind of job. Raise its version when a change makes it give other results, so that stored ones are not reused.
func register[W Work](name string, version int) {
	kinds[reflect.TypeFor[W]().Elem()] = kind{name, version}
}

// Kinds returns the type of each kind's settings, by its name.
func Kinds() map[string]reflect.Type {
	all := map[string]reflect.Type{}
	for settings, k := range kinds {
		all[k.name] = settings
	}
	return all
}

// Settings is work in its stored form: under its kind's name, beside the versions of its methods.
type Settings struct{ Work }

func (s Settings) kind() kind { return kinds[reflect.TypeOf(s.Work).Elem()] }

// Kind is the name of the work's kind.
func (s Settings) Kind() string { return s.kind().name }

// MarshalJSON writes the stored form.
func (s Settings) MarshalJSON() ([]byte, error) {
	stored := map[string]any{s.Kind(): s.Work}
	if versions := s.manifest().versions; versions != "" {
		stored["versions"] = versions
	}
	return json.Marshal(stored)
}

// UnmarshalJSON reads the stored form.
func (s *Settings) UnmarshalJSON(text []byte) error {
	var stored map[string]json.RawMessage
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	for name, settings := range Kinds() {
		if stored[name] != nil {
			s.Work = reflect.New(settings).Interface().(Work)
			return json.Unmarshal(stored[name], s.Work)
		}
	}
	return errors.New("it has a kind of job that this advgap does not know")
}

// ID hashes all that the work's result depends on.
func (s Settings) ID() string {
	return Hash(s.Kind(), s.kind().version, canon.JSON(Settings{cmp.Or(s.manifest().identity, s.Work)}))
}

// Hash returns the ID of stored settings.
func Hash(kind string, version int, settings string) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", version, settings))
	return fmt.Sprintf("%s-%x", kind, hash[:10])
}

// A Job is one piece of a plan's work.
type Job struct {
	ID       string   `json:"id"` // also the name of its folder
	Label    string   `json:"label"`
	Needs    []string `json:"needs,omitempty"` // jobs that must be done first
	Settings Settings `json:"settings"`
}

// New returns the job that does some work.
func New(label string, work Work) *Job {
	j := &Job{ID: Settings{work}.ID(), Label: label, Settings: Settings{work}}
	j.Needs = (&engine.Job{Reads: j.reads()}).Needs()
	return j
}

// Pin names a Python attack of some work by its content, in place of its path. Checking the job reports a failure.
func Pin(o *inputs.Opener, work Work) {
	if attack := work.manifest().attack; attack != nil && plugin.Is(attack.Name) {
		if key, err := o.AddModel(attack.Name); err == nil {
			attack.Name = key
		}
	}
}

// Models lists the models that the job opens.
func (j *Job) Models() []inputs.ModelRef {
	m := j.Settings.manifest()
	if m.start != nil {
		return append(m.models, *m.start)
	}
	return m.models
}

// Images names the job's main images.
func (j *Job) Images() inputs.Source { return j.Settings.manifest().images[0] }

// reads lists the files of other jobs that j reads, as ID/NAME.
func (j *Job) reads() (files []string) {
	m := j.Settings.manifest()
	for _, model := range m.models {
		if model.Job != "" {
			files = append(files, model.PathIn(engine.Store{}))
		}
	}
	for _, src := range m.images {
		if src.Examples != "" {
			files = append(files, path.Join(src.Examples, examples.File))
		}
	}
	return files
}

// ForEngine describes the job by its files.
func (j *Job) ForEngine() *engine.Job {
	m := j.Settings.manifest()
	return &engine.Job{
		ID: j.ID, Label: j.Label, Settings: json.RawMessage(canon.JSON(j.Settings)),
		Reads: j.reads(), Writes: m.writes, Resumes: m.resumes, Scratch: m.scratch,
	}
}
