package inputs

import (
	"cmp"
	"sync"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/models/checkpoint"
)

// A description is what a model's file says of itself.
type description struct {
	checkpoint.Description
	provenance Provenance
	files      snapshot.Snapshot
	err        error
}

// recent holds the last descriptions, since one command asks many times and a large file is slow to parse.
var recent = struct {
	sync.Mutex
	byPathAndOutput map[[2]string]*description
}{byPathAndOutput: map[[2]string]*description{}}

// describe reads a model's description, unless its files are as they were when it was last read.
func describe(path, output string) *description {
	const most = 32
	key := [2]string{Absolute(path), output}
	recent.Lock()
	defer recent.Unlock()
	if d := recent.byPathAndOutput[key]; d != nil && d.err == nil && d.files.Changed() == "" {
		return d
	}
	if len(recent.byPathAndOutput) >= most {
		clear(recent.byPathAndOutput)
	}
	d := &description{files: modelInput.snapshot(path)}
	d.Description, d.err = checkpoint.Options{Output: output}.Describe(path)
	d.provenance, recent.byPathAndOutput[key] = ReadProvenance(d.Provenance), d
	return d
}

// Describe returns the description of a model, without opening it.
func (o *Opener) Describe(ref ModelRef) (checkpoint.Description, error) {
	d := describe(cmp.Or(o.Files.Locate(ref.File), ref.PathIn(o.Store)), ref.Output)
	return d.Description, d.err
}

// Need refuses an outside model that does not give the access which some work needs.
func (o *Opener) Need(ref ModelRef, access checkpoint.Access, work string) error {
	if ref.File == "" {
		return nil
	}
	d, err := o.Describe(ref)
	return cmp.Or(err, fault.In(o.Files.Locate(ref.File), d.Need(access, work)))
}
