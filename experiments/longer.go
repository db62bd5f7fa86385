package experiments

import (
	"io"
	"os"
	"path/filepath"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/atomicfile"
)

// canLengthen reports whether a longer run of the job would pass through this one's end.
// Its state is then worth keeping. A cosine's rates depend on the number of epochs.
func (j *trainJob) canLengthen() bool {
	return j != nil && j.Recipe.Schedule != "cosine" && j.Posterior == nil && j.Images.Examples == ""
}

// lasting returns the identity that the job has with another number of epochs.
func (j trainJob) lasting(epochs int) string {
	j.Recipe.Epochs = epochs
	return newJob("", settings{Train: &j}).ID
}

// takeOver gives a job that has not begun the state of the longest shorter run of it in the store, if there is one.
func (j *trainJob) takeOver(store engine.Store, dir string) error {
	state := filepath.Join(dir, stateFile)
	if _, err := os.Stat(state); err == nil || store.Sole || !j.canLengthen() {
		return nil
	}
	for epochs := j.Recipe.Epochs - 1; epochs > 0; epochs-- {
		if shorter, err := os.Open(filepath.Join(store.Dir(j.lasting(epochs)), stateFile)); err == nil {
			defer shorter.Close()
			return atomicfile.Write(state, func(w io.Writer) error { _, err := io.Copy(w, shorter); return err })
		}
	}
	return nil
}
