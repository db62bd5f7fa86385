package experiments

import (
	"archive/zip"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/train"
)

// The files that jobs make in their folders.
const (
	historyFile   = "history.json"
	stateFile     = "state.safetensors"
	modelFile     = "model.safetensors"
	earlyStopFile = "early-stop.safetensors"
	initialFile   = "initial.safetensors"
	generatorFile = "generator.safetensors"
	examplesFile  = "examples.npz"
)

func storeAt(path string) engine.Store { return engine.Store{Path: path, Readable: readable} }

// readable reports whether a job's model or examples can be opened.
func readable(path string) bool {
	if filepath.Base(path) == generatorFile { // Its model holds its digest.
		return true
	}
	if filepath.Base(path) != examplesFile {
		_, err := checkpoint.Describe(path)
		return err == nil || errors.Is(err, fs.ErrPermission)
	}
	archive, err := zip.OpenReader(path)
	return err == nil && archive.Close() == nil || errors.Is(err, fs.ErrPermission)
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
	engine.Record
	Environment Environment `json:"environment"`
	Precision   Precision   `json:"precision,omitempty"`
	Images      int         `json:"images"`
	Eps         *float64    `json:"eps,omitempty"` // in pixel units
	Classes     []string    `json:"classes,omitempty"`

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"`
	Warnings      []string           `json:"warnings,omitempty"`   // about its data and its models
	Weaknesses    []string           `json:"weaknesses,omitempty"` // of its attack's settings

	Training  *train.Record  `json:"training,omitempty"`
	Outcome   *eval.Outcome  `json:"outcome,omitempty"`
	Bounds    *bounds.Report `json:"bounds,omitempty"`
	Certified *Certified     `json:"certified,omitempty"`
	Measures  *measures      `json:"measures,omitempty"`
	Test      *TestScore     `json:"test,omitempty"`
	Draw      *draw          `json:"draw,omitempty"`
}
