package experiments

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/models/checkpoint"
)

// files maps the digests of outside files, which jobs name them by, to their paths.
type files map[string]string

// add returns the key of the file at path.
func (f files) add(path string, digest func(string) (string, error)) (string, error) {
	key, err := digest(path)
	if err == nil && key != path {
		f[key] = path
	}
	return key, err
}

// locate returns the path that a key stands for. A key that the plan lacks is a name or a path already.
func (f files) locate(key string) string { return cmp.Or(f[key], key) }

// An inputKind says which files an outside input is made of, and gives their digest.
type inputKind struct {
	files  func(path string) ([]string, error)
	digest func(path string) (string, error)
}

var dataInput, modelInput = inputKind{data.Files, data.Fingerprint}, inputKind{modelFiles, modelDigest}

// An outsideInput is a model or a data set, with the key by which jobs name it.
type outsideInput struct{ key, path string }

func (w *worker) input(key string) outsideInput { return outsideInput{key, w.files.locate(key)} }

// path returns the path of an input that is about to be read, once it has seen that its content
// is what the plan names. [worker.unchanged] then tells whether it has stayed so.
func (w *worker) path(key string, kind inputKind) (string, error) {
	in := w.input(key)
	if _, verified := w.snapshots[in]; !verified {
		paths, _ := kind.files(in.path) // Opening the input reports a failure.
		before := snapshot.Take(paths)
		if in.path != key {
			if now, err := kind.digest(in.path); err != nil {
				return "", err
			} else if now != key {
				return "", errChanged(in.path)
			}
		}
		w.snapshots[in] = before
	}
	w.reading[in] = true
	return in.path, nil
}

// unchanged fails if a file that the current job reads has been written since its content was verified.
func (w *worker) unchanged() error {
	for in := range w.reading {
		if path := w.snapshots[in].Changed(); path != "" {
			return errChanged(path)
		}
	}
	return nil
}

// sameFiles fails if a planned data set has gained or lost a file since its content was verified.
func (w *worker) sameFiles(key string) error {
	if in := w.input(key); in.path != key {
		if paths, err := data.Files(in.path); err != nil || !w.snapshots[in].Lists(paths) {
			return errChanged(in.path)
		}
	}
	return nil
}

func errChanged(path string) error {
	return fault.Newf("%s changed while advgap was using it, so no result is kept of what it read since; give the command again", path)
}

func modelFiles(model string) ([]string, error) { return checkpoint.Files(context.Background(), model) }

// modelDigest is the SHA-256 of a model's one file, or that of its files' digests.
func modelDigest(model string) (string, error) {
	paths, err := modelFiles(model)
	if err != nil {
		return "", err
	}
	digests := make([]string, len(paths))
	for i, path := range paths {
		if digests[i], err = engine.Digest(path); err != nil || len(paths) == 1 {
			return digests[i], err
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(digests, "")))), nil
}

// guardOf keeps a command's outputs off the files of its data sets and its models.
func guardOf(sets []string, models ...string) guard.Guard {
	g := guard.Guard{Data: sets}
	for _, set := range sets {
		if set != "" {
			paths, _ := data.Files(set) // Opening an input reports a failure.
			g.Inputs = append(g.Inputs, paths...)
		}
	}
	for _, model := range models {
		paths, _ := modelFiles(model)
		g.Inputs = append(g.Inputs, paths...)
	}
	return g
}
