package experiments

import (
	"github.com/advgap/advgap/internal/fault"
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
