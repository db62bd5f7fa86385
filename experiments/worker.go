package experiments

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// A worker does jobs in one session, and keeps the data that they share.
type worker struct {
	session  *torch.Session
	store    store
	files    files
	datasets map[dataRef]*dataset
	warnings []string // given so far
	quiet    bool     // whether to leave it to the caller to show those
}

// withWorker calls f with a worker on device.
func withWorker(device torch.Device, jobs store, outside files, f func(*worker) error) error {
	return torch.Run(device, func(s *torch.Session) error {
		return f(&worker{session: s, store: jobs, files: outside, datasets: map[dataRef]*dataset{}})
	})
}

// warn gives a warning once. "" is none.
func (w *worker) warn(ctx context.Context, warning string) {
	if warning != "" && !slices.Contains(w.warnings, warning) {
		if w.warnings = append(w.warnings, warning); !w.quiet {
			progress.Printf(ctx, "warning: %s", warning)
		}
	}
}

// doubt warns of a model file, unless the reason is "".
func (w *worker) doubt(ctx context.Context, path, reason string) {
	if reason != "" {
		w.warn(ctx, path+": "+reason)
	}
}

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

// digest is the SHA-256 of a file.
func digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fault.In(path, err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), fault.In(path, err)
}
