// Package download fetches files, and checks them against their checksums.
package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/advgap/advgap/internal/progress"
)

const (
	attempts = 4
	maxBytes = 16 << 30
)

var (
	firstPause = 250 * time.Millisecond // doubles with each attempt
	patience   = 30 * time.Second       // with a server that sends nothing
)

// A refusal is an answer that asking again would not change.
type refusal struct{ error }

// A Source is a file on a server.
type Source struct {
	Address string
	SHA256  string // "" if it is not known
	Token   string // for the address's own host, if that needs one
}

// Request returns a request for the file as it is stored.
func (s Source) Request(ctx context.Context, method string) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.Address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // or a .gz file may arrive unpacked
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	return request, nil
}

// File fetches a file to path, unless path exists. It appears whole and
// with its checksum, or not at all. Of several processes, one does the work.
// A download with a checksum carries on from where it broke, in this call or a later one.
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
	for attempt := 1; ; attempt++ {
		err := fetch(ctx, from, partial)
		if err == nil {
			return os.Rename(partial, path)
		}
		if from.SHA256 == "" { // Nothing would tell whether the pieces are of one file.
			_ = os.Remove(partial)
		}
		if attempt == attempts || errors.As(err, new(refusal)) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(firstPause << (attempt - 1)):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fetch adds to the file at path what it lacks. It removes one that cannot become the source's.
func fetch(ctx context.Context, from Source, path string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the server sent nothing for %v", patience)) })
	defer watchdog.Stop()
	request, err := from.Request(ctx, http.MethodGet)
	if err != nil {
		return refusal{err}
	}
	var had int64
	if info, err := os.Stat(path); err == nil && from.SHA256 != "" {
		had = info.Size()
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", had))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the address, which the caller knows
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code {
	case http.StatusOK:
		had = 0
	case http.StatusPartialContent:
	case http.StatusRequestedRangeNotSatisfiable:
		return cmp.Or(os.Remove(path), errors.New("the server's file is no longer than the part that was kept"))
	default:
		err := fmt.Errorf("the server answered %s", response.Status)
		if code < http.StatusInternalServerError && code != http.StatusTooManyRequests {
			return refusal{err}
		}
		return err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return refusal{err}
	}
	defer file.Close()
	if err := file.Truncate(had); err != nil {
		return refusal{err}
	}
	bar := progress.Start(ctx, "downloading "+filepath.Base(request.URL.Path), response.ContentLength)
	defer bar.Finish()
	if _, err := io.Copy(io.MultiWriter(file, meter{bar, watchdog}), io.LimitReader(response.Body, maxBytes-had)); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, io.NewSectionReader(file, 0, maxBytes)); err != nil {
		return refusal{err}
	}
	if got := hex.EncodeToString(hash.Sum(nil)); from.SHA256 != "" && got != from.SHA256 {
		return cmp.Or(os.Remove(path), fmt.Errorf("wrong checksum: SHA-256 %.12s…, not %.12s…", got, from.SHA256))
	}
	return file.Sync()
}

// A meter notes the bytes that arrive.
type meter struct {
	bar      *progress.Bar
	watchdog *time.Timer
}

func (m meter) Write(p []byte) (int, error) {
	m.bar.Add(int64(len(p)))
	m.watchdog.Reset(patience)
	return len(p), nil
}
