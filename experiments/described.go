package experiments

import (
	"sync"

	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/models/checkpoint"
)

// A described is what a model's file says of itself. One command asks many times, and a record of training or a program is slow to parse.
type described struct {
	files       snapshot.Snapshot
	description checkpoint.Description
	provenance  provenance
	err         error
}

type describedKey struct {
	path    string
	options checkpoint.Options
}

var recentlyDescribed = struct {
	sync.Mutex
	all map[describedKey]*described
}{all: map[describedKey]*described{}}

// describe reads a model's description, unless its files are as they were when it was last read.
func describe(path string, options checkpoint.Options) *described {
	const most = 32
	recent, key := &recentlyDescribed, describedKey{absolute(path), options}
	recent.Lock()
	defer recent.Unlock()
	if d := recent.all[key]; d != nil && d.err == nil && d.files.Changed() == "" {
		return d
	}
	if len(recent.all) >= most {
		clear(recent.all)
	}
	paths, _ := modelFiles(path) // Describing it reports a failure.
	d := &described{files: snapshot.Take(paths)}
	d.description, d.err = options.Describe(path)
	d.provenance = readProvenance(d.description.Provenance)
	recent.all[key] = d
	return d
}
