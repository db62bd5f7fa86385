// Package spool keeps bytes that are too many for memory in a temporary file.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// inMemory is the size up to which a File needs no disk.
const inMemory = 32 << 20

// ErrDisk marks a failure of the temporary file, for which the bytes are not to blame.
var ErrDisk = errors.New("cannot keep images in a temporary file; set TMPDIR to a folder with room")

// A File is written at its end and read anywhere, by any goroutine. The zero value is empty.
// It has no name on the disk, so it goes when it is collected or the process ends.
type File struct {
	mu    sync.RWMutex
	small []byte
	disk  *os.File
	size  int64
}

func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.disk == nil && len(f.small)+len(p) <= inMemory {
		f.small = append(f.small, p...)
	} else if err := f.spill(p); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrDisk, err)
	}
	f.size += int64(len(p))
	return len(p), nil
}

func (f *File) spill(p []byte) error {
	if f.disk == nil {
		disk, err := os.CreateTemp("", "advgap")
		if err != nil {
			return err
		}
		if err := os.Remove(disk.Name()); err != nil {
			return err
		}
		if _, err := disk.Write(f.small); err != nil {
			return err
		}
		f.disk, f.small = disk, nil
	}
	_, err := f.disk.WriteAt(p, f.size)
	return err
}

// ReadAt reads what has been written.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.disk != nil {
		return f.disk.ReadAt(p, offset)
	}
	return bytes.NewReader(f.small).ReadAt(p, offset)
}

// Add writes all of r, and returns the part of the file that holds it. Calls must not overlap.
func (f *File) Add(r io.Reader) (*io.SectionReader, error) {
	start := f.size
	n, err := io.Copy(f, r)
	return io.NewSectionReader(f, start, n), err
}
