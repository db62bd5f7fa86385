package experiments

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/measure"
	"github.com/advgap/advgap/train"
)

// formatVersion is that of every JSON file in a run folder.
const formatVersion = 1

// The files of a job's folder. [audit.done] says when a job is done.
const (
	settingsFile  = "job.json"
	resultFile    = "result.json"
	failureFile   = "failed.txt"
	logFile       = "log.txt"
	lockFile      = "lock"
	historyFile   = "history.json"
	stateFile     = "state.safetensors"
	modelFile     = "model.safetensors"
	earlyStopFile = "early-stop.safetensors"
	initialFile   = "initial.safetensors"
	examplesFile  = "examples.npz"
)

// A store is a folder with a folder for each job.
type store string

// soleJob ends the name of a store that is one job's own folder. No path holds this character.
const soleJob = "\x00"

func (s store) dir(id string) string {
	if dir, sole := strings.CutSuffix(string(s), soleJob); sole {
		return dir
	}
	return filepath.Join(string(s), id)
}

func (s store) has(id, file string) bool {
	_, err := os.Stat(filepath.Join(s.dir(id), file))
	return err == nil
}

// An Environment is what a job ran on.
type Environment struct {
	Advgap   string `json:"advgap"`
	Libtorch string `json:"libtorch"`
	Device   string `json:"device"`
	Threads  int    `json:"threads"`
}

// result is what any job stores once it is done.
type result struct {
	Environment Environment `json:"environment"`
	Precision   Precision   `json:"precision,omitempty"`
	Seconds     float64     `json:"seconds"`
	Images      int         `json:"images"`
	Eps         *float64    `json:"eps,omitempty"` // in pixel units
	Classes     []string    `json:"classes,omitempty"`

	Files  map[string]stamp  `json:"files,omitempty"`  // that the job made, by name
	Inputs map[string]string `json:"inputs,omitempty"` // the SHA-256 of each file of another job that it read, by ID/NAME

	Training *train.Record    `json:"training,omitempty"`
	Outcome  *measure.Outcome `json:"outcome,omitempty"`
	Bounds   *bounds.Report   `json:"bounds,omitempty"`
}

// versioned is the form of every stored JSON file.
type versioned[T any] struct {
	Version int `json:"format_version"`
	Content T   `json:"content"`
}

func writeStored[T any](path string, content T) error {
	return atomicfile.WriteJSON(path, versioned[T]{formatVersion, content})
}

// damaged is the error of a stored file that was read, and is not what advgap wrote.
type damaged struct{ error }

func (d damaged) Unwrap() error { return d.error }

// readIntact is [readStored] for a file that can be made again: a damaged one counts as missing.
func readIntact[T any](path string) (*T, error) {
	content, err := readStored[T](path)
	if errors.As(err, new(damaged)) {
		return nil, nil
	}
	return content, err
}

// readStored returns nil, and no error, if there is no such file.
func readStored[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, syscall.ENOTDIR):
		return nil, fault.Newf("%s is a file, or lies in one; name a folder", filepath.Dir(path))
	case err != nil: // the file may be sound, so deleting it is no advice
		return nil, fault.In(path, err)
	}
	var stored versioned[*T]
	switch err := json.Unmarshal(text, &stored); {
	case stored.Version > formatVersion:
		return nil, fault.Newf("%s has format version %d, and this advgap reads up to %d; upgrade advgap", path, stored.Version, formatVersion)
	case err != nil:
		return nil, damaged{fault.Newf("%s cannot be read: %w; delete it to have it made again", path, err)}
	case stored.Content == nil:
		return nil, damaged{fault.Newf("%s was not written by advgap; choose another folder", path)}
	}
	return stored.Content, nil
}
