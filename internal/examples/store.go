// Package examples keeps adversarial examples: between jobs, in the files that users ask for, and as another
// program made them, paired with their clean images.
package examples

import (
	"context"
	"encoding/binary"
	"io"
	"path/filepath"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/spool"
)

// A Set is adversarial examples, each beside the clean image that it was made of.
type Set struct{ Clean, Attacked *data.Images }

// A Store holds the examples that jobs have made, by the jobs' IDs.
type Store interface {
	Put(ctx context.Context, job string, set Set) error
	Get(job string) (Set, error)
}

// File is the name of a job's examples in its folder.
const File = "examples.npz"

// Folders is a [Store] in the jobs' folders.
type Folders engine.Store

// Put writes a job's file.
func (f Folders) Put(ctx context.Context, job string, set Set) error {
	return set.write(ctx, filepath.Join(engine.Store(f).Dir(job), File))
}

// Get opens a job's file.
func (f Folders) Get(job string) (Set, error) {
	return read(filepath.Join(engine.Store(f).Dir(job), File))
}

// Temporary is a [Store] that copies no image, and lasts as long as the process.
type Temporary map[string]Set

// Put keeps a job's examples where they are.
func (t Temporary) Put(_ context.Context, job string, set Set) error {
	t[job] = set
	return nil
}

// Get returns a job's examples.
func (t Temporary) Get(job string) (Set, error) { return t[job], nil }

// A Recording keeps images out of memory as they are made. They are all bytes, or all floats.
type Recording struct {
	values spool.File
	floats bool
}

// Add records a batch.
func (r *Recording) Add(batch *data.Images) error {
	if r.floats = batch.Floats != nil; r.floats {
		return binary.Write(&r.values, binary.LittleEndian, batch.Floats)
	}
	_, err := r.values.Write(batch.Pixels)
	return err
}

// Images returns what was recorded, which has the shape, the labels and the names of like.
func (r *Recording) Images(like *data.Images) *data.Images {
	size := like.Shape.Size()
	return data.Stream(like, r.floats, func(i int) ([]uint8, []float32, error) {
		if r.floats {
			floats := make([]float32, size)
			return nil, floats, binary.Read(io.NewSectionReader(&r.values, int64(4*size*i), int64(4*size)), binary.LittleEndian, floats)
		}
		pixels := make([]uint8, size)
		_, err := r.values.ReadAt(pixels, int64(size*i))
		return pixels, nil, err
	})
}
