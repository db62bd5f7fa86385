package experiments

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/advgap/advgap/experiments/internal/engine"
)

// weigh gives a job its size, in passes of one image, for the run's ETA. It needs the data that checking the job has opened.
func (w *worker) weigh(j *job) {
	kind, work := j.Settings.work()
	_, sources := work.inputs()
	_, positions, err := w.datasets[sources[0].dataRef].positions(sources[0])
	if err != nil {
		return
	}
	j.pace, j.size = kind, float64(len(positions))
	if t := j.Settings.Train; t != nil {
		j.pace, j.size = canonical([]any{t.Spec, t.Start, t.Attack.Name}), j.size*float64(t.Recipe.Epochs)*(2+t.Attack.Passes())
	} else if e := j.Settings.Eval; e != nil { // A clean pass is mostly the opening of files, and says little of an attack's pace.
		j.pace, j.size = canonical([]any{e.Model.File, e.Attack.IsNone()}), j.size*float64(len(e.models()))*e.Attack.Passes()
	}
}

// boardFolder holds a link to each training job's folder, named by its label, so that TensorBoard shows names and not hashes.
const boardFolder = "tensorboard"

var trainingFolder = regexp.MustCompile(`/train-[0-9a-f]{20}$`)

// linkBoard replaces those links. They are a convenience, so a file system that has none does without.
func (r *Run) linkBoard() {
	board := filepath.Join(r.dir, boardFolder)
	entries, _ := os.ReadDir(board)
	for _, entry := range entries {
		if target, _ := os.Readlink(filepath.Join(board, entry.Name())); trainingFolder.MatchString(target) { // Any other link is the user's.
			_ = os.Remove(filepath.Join(board, entry.Name()))
		}
	}
	store := engine.Store{Path: r.plan.Store}
	if !filepath.IsAbs(store.Path) {
		store.Path = filepath.Join("..", store.Path)
	}
	for _, j := range r.plan.Jobs {
		if j.Settings.Train != nil && os.MkdirAll(board, 0o777) == nil {
			name := strings.ReplaceAll(strings.TrimPrefix(j.Label, "train "), "/", "∕")
			_ = os.Symlink(store.Dir(j.ID), filepath.Join(board, name))
		}
	}
}
