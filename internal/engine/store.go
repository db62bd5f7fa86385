package engine

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// The engine's own files in a job's folder.
const (
	JobFile     = "job.json"
	ResultFile  = "result.json"
	FailureFile = "failed.txt"
	LogFile     = "log.txt"
	lockFile    = "lock"
)

// A Store is a folder with a folder for each job.
type Store struct {
	Path string
	Sole bool // whether Path is instead the folder of one job

	// Folders names those that are not named by their job's ID.
	Folders map[string]string

	// Readable vouches for a job's file where its result has no stamp for it.
	Readable func(path string) bool `json:"-"`
}

// Dir is a job's folder.
func (s Store) Dir(id string) string {
	if s.Sole {
		return s.Path
	}
	return filepath.Join(s.Path, cmp.Or(s.Folders[id], id))
}

// Has reports whether a job's folder holds a file.
func (s Store) Has(id, file string) bool {
	_, err := os.Stat(filepath.Join(s.Dir(id), file))
	return err == nil
}

// Locked reports whether some process is doing a job.
func (s Store) Locked(id string) bool {
	lock := flock.New(filepath.Join(s.Dir(id), lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Failure returns the cause of a job's failure, or nil.
func (s Store) Failure(id string) error {
	cause, err := os.ReadFile(filepath.Join(s.Dir(id), FailureFile))
	if err != nil {
		return nil //nolint:nilerr // Most jobs have not failed.
	}
	return errors.New(strings.TrimSpace(string(cause)))
}

// ForgetFailure lets a job be tried again.
func (s Store) ForgetFailure(id string) {
	_ = os.Remove(filepath.Join(s.Dir(id), FailureFile)) // Most have none.
}
