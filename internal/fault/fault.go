// Package fault marks the errors that a user can fix, such as a bad
// setting or a damaged file. The program exits with status 2 for them.
//
// A library's message names a setting by its key in backquotes, as in `label_offset`.
// The command line puts its own flag in that place.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

type mistake struct{ error }

func (m mistake) Unwrap() error { return m.error }

// Newf is [fmt.Errorf] for a user's mistake.
func Newf(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

// pathless is a file's error whose text leaves the path out.
type pathless struct{ whole *fs.PathError }

func (p pathless) Error() string { return p.whole.Err.Error() }
func (p pathless) Unwrap() error { return p.whole }

// In blames err on the input file or setting called name. A nil err stays nil.
func In(name string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := err.(*fs.PathError); ok && e.Path == name { //nolint:errorlint // only a bare one repeats the name
		err = pathless{e}
	}
	if strings.HasPrefix(err.Error(), name+": ") {
		return mistake{err}
	}
	return Newf("%s: %w", name, err)
}

// Is reports whether err is, or wraps, a user's mistake.
func Is(err error) bool { return errors.As(err, new(mistake)) && !errors.As(err, new(failure)) }

type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Failed marks an error that is no mistake of the user's, whatever input it is later blamed on.
func Failed(err error) error { return failure{err} }

// Dangling says so if path is a link that leads nowhere, and is otherwise nil.
func Dangling(path string) error {
	target, err := os.Readlink(path)
	if _, missing := os.Stat(path); err != nil || !errors.Is(missing, fs.ErrNotExist) {
		return nil
	}
	return Newf("the link dangles: it leads to %s, which does not exist; fix the link, or remove it", target)
}

var noMemory = regexp.MustCompile(`(?i)can't allocate memory|cannot allocate memory|CUDA (error: )?out of memory|not enough memory|std::bad_alloc|could not create a primitive$|could not execute a primitive$`)

// OutOfMemory reports whether err tells that libtorch or the system had no more memory.
func OutOfMemory(err error) bool { return err != nil && noMemory.MatchString(err.Error()) }

// ErrNoMemory is what the user hears in place of an allocator's text.
var ErrNoMemory = errors.New("memory ran out; lower the batch size (`batch_size`) or the number or size of the images, or give it more memory")
