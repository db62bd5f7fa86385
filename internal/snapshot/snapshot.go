// Package snapshot notices that files have changed, without reading them.
package snapshot

import (
	"slices"
	"syscall"
)

// A Snapshot is the state of some files at one moment.
type Snapshot []state

// Every write moves a file's change time, which no program can set back.
type state struct {
	path    string
	inode   uint64
	size    int64
	changed syscall.Timespec
}

// Take records the files' state. Take it before reading them.
func Take(paths []string) (s Snapshot) {
	for _, path := range paths {
		s = append(s, stateOf(path))
	}
	return s
}

// Changed returns the path of a file that has been written, replaced or removed since, or "".
func (s Snapshot) Changed() string {
	for _, before := range s {
		if stateOf(before.path) != before {
			return before.path
		}
	}
	return ""
}

// Lists reports whether the snapshot is of just these files.
func (s Snapshot) Lists(paths []string) bool {
	return slices.EqualFunc(s, paths, func(taken state, path string) bool { return taken.path == path })
}

func stateOf(path string) state {
	var stat syscall.Stat_t
	_ = syscall.Stat(path, &stat) // A missing file has the zero state.
	return state{path, stat.Ino, stat.Size, stat.Ctim}
}
