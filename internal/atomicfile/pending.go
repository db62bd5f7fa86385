package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"
)

// randomPart ends the hidden name under which a file or folder is written.
var randomPart = regexp.MustCompile(`^\d{12,19}$`)

// begin removes what killed writers left of path, and then calls create for a new pending file or folder.
// That stays locked until release, which is how other writers tell it from a leftover.
// Where the file system has no locks, nothing is removed.
func begin(path string, create func() (pending string, err error)) (release func(), err error) {
	dir := lockOn(filepath.Dir(path))
	defer dir.Close()
	if dir.Lock() == nil { // No other writer is now between its create and its lock.
		removeLeftovers(path)
	}
	pending, err := create()
	if err != nil {
		return nil, err
	}
	lock := lockOn(pending)
	_, _ = lock.TryRLock()
	return func() { _ = lock.Close() }, nil
}

func lockOn(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }

func removeLeftovers(path string) {
	dir := filepath.Dir(path)
	entries, _ := os.ReadDir(dir) // What stays only takes room.
	for _, entry := range entries {
		if rest, ours := strings.CutPrefix(entry.Name(), "."+filepath.Base(path)); ours && randomPart.MatchString(rest) {
			lock := lockOn(filepath.Join(dir, entry.Name()))
			if free, _ := lock.TryLock(); free {
				_ = os.RemoveAll(lock.Path())
			}
			_ = lock.Close()
		}
	}
}
