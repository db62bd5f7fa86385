package data

import (
	"cmp"
	"context"
	"embed"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
)

//go:embed sample/*.gz
var sample embed.FS

// locateNamed finds a named set's files, downloading them if need be.
func locateNamed(ctx context.Context, e datasets.Entry) (*layout.Input, error) {
	if e.Name != datasets.Sample {
		dir, err := datasets.Fetch(ctx, e.Name)
		if err != nil {
			return nil, err
		}
		var files []layout.File // Whatever else lies in the cache is no part of the set.
		for _, path := range e.Present() {
			files = append(files, layout.DiskFile(filepath.Base(path), path))
		}
		if sets, _ := layout.Inputs(dir, files); len(sets) == 1 {
			return sets[0], nil
		}
		return layout.Locate(ctx, files[0].Path)
	}
	paths, err := fs.Glob(sample, "sample/*")
	in := &layout.Input{Format: idxFiles, Path: datasets.Sample}
	for _, p := range paths {
		content, unreadable := sample.ReadFile(p)
		in.Files, err = append(in.Files, layout.MemoryFile(path.Base(p), p, content)), cmp.Or(err, unreadable)
	}
	return in, err
}
