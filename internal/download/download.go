// Package download fetches files, and checks them against their checksums.
package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/progress"
)

const (
	maxBytes     = 16 << 30
	maxRedirects = 10
)

// File fetches a file to path, unless path exists. It appears whole and
// with its checksum, or not at all. Of several processes, one does the work.
// A download with a checksum resumes from where it broke, in this call or a later one.
func File(ctx context.Context, from Source, path string) error {
	if exists(path) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(filepath.Dir(path), ".lock"), flock.SetPermissions(0o666))
	defer lock.Close()
	if held, err := lock.TryLock(); err == nil && !held {
		progress.Printf(ctx, "waiting for another process that is downloading to %s", filepath.Dir(path))
	}
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil || exists(path) {
		return err
	}
	partial := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".partial")
	return retry(ctx, func() error {
		err := fetch(ctx, from, partial)
		if err == nil {
			return os.Rename(partial, path)
		}
		if from.SHA256 == "" { // Nothing would tell whether the pieces are of one file.
			_ = os.Remove(partial)
		}
		return err
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fetch adds to the file at path what it lacks. It removes one that cannot become the source's.
func fetch(ctx context.Context, from Source, path string) error {
	ctx, heard, stop := from.watch(ctx)
	defer stop()
	had, header := int64(0), http.Header{}
	if info, err := os.Stat(path); err == nil && from.SHA256 != "" {
		had = info.Size()
		header.Set("Range", fmt.Sprintf("bytes=%d-", had))
	}
	response, err := from.send(ctx, http.MethodGet, header, "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		had = 0
	case http.StatusPartialContent:
	case http.StatusRequestedRangeNotSatisfiable:
		return cmp.Or(os.Remove(path), errors.New("the server's file is no longer than the part that was kept"))
	default:
		return refusal{fmt.Errorf("the server answered %s", response.Status)}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return refusal{err}
	}
	defer file.Close()
	if err := file.Truncate(had); err != nil {
		return refusal{err}
	}
	bar := progress.Start(ctx, "downloading "+filepath.Base(from.Address), response.ContentLength)
	defer bar.Finish()
	body := io.LimitReader(response.Body, maxBytes-had)
	if _, err := io.Copy(io.MultiWriter(file, meter{bar, heard}), body); err != nil {
		return err
	}
	if got, err := atomicfile.Digest(path); err != nil {
		return refusal{err}
	} else if from.SHA256 != "" && got != from.SHA256 {
		return cmp.Or(os.Remove(path), fmt.Errorf("wrong checksum: SHA-256 %.12s…, not %.12s…", got, from.SHA256))
	}
	return file.Sync()
}

// A meter notes the bytes that arrive.
type meter struct {
	bar   *progress.Bar
	heard func()
}

func (m meter) Write(p []byte) (int, error) {
	m.bar.Add(int64(len(p)))
	m.heard()
	return len(p), nil
}
