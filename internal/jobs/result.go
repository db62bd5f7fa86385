package jobs

import (
	"archive/zip"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/train"
)

// An Environment is what a job ran on.
type Environment struct {
	Advgap   string `json:"advgap"`
	Libtorch string `json:"libtorch"`
	Device   string `json:"device"`
	Threads  int    `json:"threads"`
}

// A Result is what a job stores once it is done. Each kind fills in its own fields.
type Result struct {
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
	Checks    []eval.Check   `json:"checks,omitempty"` // for masked gradients
	Bounds    *bounds.Report `json:"bounds,omitempty"`
	Certified *Certified     `json:"certified,omitempty"`
	Measures  *Measures      `json:"measures,omitempty"`
	Test      *TestScore     `json:"test,omitempty"`
	Draw      *Drawn         `json:"draw,omitempty"`
	Paired    *Paired        `json:"paired,omitempty"`
}

// pixels returns an attack's ε in pixel units, if it has one.
func pixels(attack attacks.Settings, units attacks.Units) *float64 {
	if attack.Eps == nil {
		return nil
	}
	eps, _ := attack.Eps.Pixels(units) // Building the attack has checked it.
	return &eps
}

// StoreAt returns the store in a folder.
func StoreAt(path string) engine.Store { return engine.Store{Path: path, Readable: readable} }

// readable reports whether a job's model or examples can be opened.
func readable(path string) bool {
	if filepath.Base(path) == GeneratorFile { // Its model holds its digest.
		return true
	}
	if filepath.Base(path) != examples.File {
		_, err := checkpoint.Describe(path)
		return err == nil || errors.Is(err, fs.ErrPermission)
	}
	archive, err := zip.OpenReader(path)
	return err == nil && archive.Close() == nil || errors.Is(err, fs.ErrPermission)
}
