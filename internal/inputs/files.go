package inputs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/snapshot"
	"github.com/advgap/advgap/models/checkpoint"
)

// Files maps the digests of outside files, by which jobs name them, to their paths.
// If it is nil, the results will not be stored, and jobs name files by their paths.
type Files map[string]string

// Locate returns the path that a key stands for. A key that the plan lacks is a name or a path already.
func (f Files) Locate(key string) string { return cmp.Or(f[key], key) }

// An inputKind says which files an outside input is made of, and gives their digest.
type inputKind struct {
	files  func(path string) ([]string, error)
	digest func(path string) (string, error)
}

var dataInput, modelInput = inputKind{data.Files, data.Fingerprint}, inputKind{modelFiles, modelDigest}

// An outsideInput is a model or a data set, with the key by which jobs name it.
type outsideInput struct{ key, path string }

// AddModel returns the key by which jobs are to name a model, or any plug-in.
func (o *Opener) AddModel(path string) (string, error) { return o.add(path, modelInput) }

// PluginPath returns the path of a plug-in that is about to be called.
func (o *Opener) PluginPath(key string) (string, error) {
	if _, planned := o.Files[key]; !planned && o.Files != nil { // Planning could not open it.
		_, err := modelDigest(key)
		return "", cmp.Or(err, errChanged(key))
	}
	return o.path(key, modelInput)
}

// AddData returns the key by which jobs are to name a data set.
func (o *Opener) AddData(path string) (string, error) {
	if name, known := datasets.Known(path); known {
		path = name
	}
	return o.add(path, dataInput)
}

func (o *Opener) add(path string, kind inputKind) (string, error) {
	if o.Files == nil {
		return path, nil
	}
	for key, known := range o.Files {
		if known == path {
			return key, nil
		}
	}
	before := kind.snapshot(path)
	key, err := kind.digest(path)
	if err == nil && key != path {
		o.Files[key], o.snapshots[outsideInput{key, path}] = path, before
	}
	return key, err
}

func (kind inputKind) snapshot(path string) snapshot.Snapshot {
	paths, _ := kind.files(path) // Opening the input reports a failure.
	return snapshot.Take(paths)
}

func (o *Opener) input(key string) outsideInput { return outsideInput{key, o.Files.Locate(key)} }

// path returns the path of an input that is about to be read, after checking that its content has the planned digest.
// From then on, [Opener.Unchanged] watches it.
func (o *Opener) path(key string, kind inputKind) (string, error) {
	in := o.input(key)
	if _, verified := o.snapshots[in]; !verified {
		before := kind.snapshot(in.path)
		if in.path != key {
			if now, err := kind.digest(in.path); err != nil {
				return "", err
			} else if now != key && !plugin.SameFiles(now, key) {
				return "", errChanged(in.path)
			}
		}
		o.snapshots[in] = before
	}
	o.reading[in] = true
	return in.path, nil
}

// Unchanged fails if a file that the current job reads has been written since its content was verified.
func (o *Opener) Unchanged() error {
	for in := range o.reading {
		if path := o.snapshots[in].Changed(); path != "" {
			return errChanged(path)
		}
	}
	return nil
}

// EndJob is [Opener.Unchanged], after which the job's files are no longer watched.
func (o *Opener) EndJob() error {
	defer clear(o.reading)
	return o.Unchanged()
}

// sameFiles fails if a planned data set has gained or lost a file since its content was verified.
func (o *Opener) sameFiles(key string) error {
	if in := o.input(key); in.path != key {
		if paths, err := data.Files(in.path); err != nil || !o.snapshots[in].Lists(paths) {
			return errChanged(in.path)
		}
	}
	return nil
}

func errChanged(path string) error {
	return fault.Newf("%s changed while advgap was using it, so no result is kept of what it read since; give the command again", path)
}

func modelFiles(model string) ([]string, error) { return checkpoint.Files(context.Background(), model) }

// modelDigest is the SHA-256 of a model's one file, or that of its files' digests. A plug-in has its own key.
func modelDigest(model string) (string, error) {
	if plugin.Is(model) {
		object, err := plugin.Open(model)
		if err != nil {
			return "", fault.In(model, err)
		}
		return object.Key, nil
	}
	paths, err := modelFiles(model)
	if err != nil {
		return "", err
	}
	digests := make([]string, len(paths))
	for i, path := range paths {
		if digests[i], err = atomicfile.Digest(path); err != nil || len(paths) == 1 {
			return digests[i], err
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(digests, "")))), nil
}

// GuardOf keeps a command's outputs off the files of its data sets and its models.
func GuardOf(sets []string, models ...string) guard.Guard {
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
