package experiments

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/tensorboard"
)

// methodVersions is part of each job's identity. Raise a kind's number when a
// change makes its jobs give other results, so that stored ones are not reused.
var methodVersions = map[string]int{"train": 1, "eval": 2, "bound": 3, "certify": 2, "draw": 1, "measure": 2}

// A Job is one piece of a study's work.
type Job struct {
	ID    string   `json:"id"` // its kind and the hash of its settings; the name of its folder
	Label string   `json:"label"`
	Needs []string `json:"needs,omitempty"` // jobs that must be done first
}

// settings holds exactly one kind of job. Nothing in it names a path.
type settings struct {
	Train   *trainJob   `json:"train,omitempty"`
	Eval    *evalJob    `json:"eval,omitempty"`
	Bound   *boundJob   `json:"bound,omitempty"`
	Certify *certifyJob `json:"certify,omitempty"`
	Draw    *drawJob    `json:"draw,omitempty"`
	Measure *measureJob `json:"measure,omitempty"`

	Versions string `json:"versions,omitempty"` // that the attack, the objective and the regularisers declare
}

// work is what each kind of job can do.
type work interface {
	// inputs lists the models and images that the job reads.
	inputs() ([]modelRef, []source)
	// versions lists those of the registered methods that the job uses.
	versions() string
	// cost estimates the job's time and disk.
	cost(c *stopwatch) Cost
	// check finds, quickly, what would make the job fail for a user's mistake.
	check(ctx context.Context, w *worker) error
	// run does the job in its folder, and returns its result.
	run(ctx context.Context, w *worker, label, dir string) (result, error)
}

func (c settings) work() (kind string, w work) {
	switch {
	case c.Train != nil:
		return "train", c.Train
	case c.Eval != nil:
		return "eval", c.Eval
	case c.Certify != nil:
		return "certify", c.Certify
	case c.Draw != nil:
		return "draw", c.Draw
	case c.Measure != nil:
		return "measure", c.Measure
	default:
		return "bound", c.Bound
	}
}

// origin is the job that trains the network which this one's model is made from, or "".
func (c settings) origin() string {
	switch {
	case c.Draw != nil:
		return c.Draw.Prior.Job
	case c.Train != nil && c.Train.Start != nil:
		return c.Train.Start.Job
	}
	return ""
}

type job struct {
	Job
	Settings settings `json:"settings"`

	pace string // and size are the engine's, once the run is prepared
	size float64
}

func newJob(label string, c settings) *job {
	_, w := c.work()
	c.Versions = w.versions()
	j := &job{Job: Job{ID: c.identity(), Label: label}, Settings: c}
	j.Needs = (&engine.Job{Reads: j.reads()}).Needs()
	return j
}

// identity hashes all that the job's result depends on.
func (c settings) identity() string {
	if c.Train != nil {
		unwatched := *c.Train
		unwatched.WatchPhi, unwatched.Watch, c.Train = "", false, &unwatched
	}
	kind, _ := c.work()
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", methodVersions[kind], canonical(c)))
	return fmt.Sprintf("%s-%x", kind, hash[:10])
}

// forEngine describes jobs by their files.
func forEngine(jobs ...*job) (all []*engine.Job) {
	for _, j := range jobs {
		described := &engine.Job{
			ID: j.ID, Label: j.Label, Settings: json.RawMessage(canonical(j.Settings)), Pace: j.pace, Size: j.size,
			Reads: j.reads(), Writes: j.writes(), Resumes: []string{stateFile, historyFile, tensorboard.File},
		}
		if !j.Settings.Train.canLengthen() {
			described.Scratch = []string{stateFile}
		}
		all = append(all, described)
	}
	return all
}

// reads lists the files of other jobs that j reads, as ID/NAME.
func (j *job) reads() (files []string) {
	_, w := j.Settings.work()
	models, images := w.inputs()
	for _, m := range models {
		if m.Job != "" {
			files = append(files, m.in(engine.Store{}))
		}
	}
	for _, im := range images {
		if im.Examples != "" {
			files = append(files, path.Join(im.Examples, examplesFile))
		}
	}
	return files
}

// writes lists the files that j makes for other jobs.
func (j *job) writes() []string {
	switch c := j.Settings; {
	case c.Train != nil:
		files := []string{modelFile, initialFile}
		if c.Train.Validation != nil && !c.Train.KeepBest {
			files = append(files, earlyStopFile)
		}
		if isGame(c.Train.Attack) {
			files = append(files, generatorFile)
		}
		return files
	case c.Draw != nil:
		return []string{modelFile}
	case c.Eval != nil && c.Eval.Keep:
		return []string{examplesFile}
	}
	return nil
}

// canonical is the JSON of resolved settings, which hold nothing that JSON cannot.
func canonical(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
