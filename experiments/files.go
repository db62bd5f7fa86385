package experiments

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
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

// path finds the file with a key, and checks that it has not changed since the
// plan was made. Any other key is a name or a path already.
func (w *worker) path(key string, digest func(string) (string, error)) (string, error) {
	path, planned := w.files[key]
	if !planned {
		return key, nil
	}
	now, err := digest(path)
	if err == nil && now != key {
		err = fault.Newf("%s has changed since the study was planned; run the study again", path)
	}
	return path, err
}

// modelDigest is the SHA-256 of a model's one file, or that of its files' digests.
func modelDigest(model string) (string, error) {
	paths, err := checkpoint.Files(context.Background(), model)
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
