// Package fault marks the errors that a user can put right, such as a bad
// setting or a damaged file. The program exits with status 2 for them.
package fault

import (
	"errors"
	"fmt"
	"io/fs"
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
	return Newf("%s: %w", name, err)
}

// Is reports whether err is, or wraps, a user's mistake.
func Is(err error) bool { return errors.As(err, new(mistake)) }
