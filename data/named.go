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
	"github.com/advgap/advgap/internal/lists"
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
		// Whatever else lies in the cache is no part of the set.
		files := lists.Each(e.Present(), func(p string) layout.File { return layout.DiskFile(filepath.Base(p), p) })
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
