package engine

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
)

// formatVersion is that of every JSON file in a run folder.
const formatVersion = 1

// Versioned is the form of every stored JSON file.
type Versioned[T any] struct {
	Version int `json:"format_version"`
	Content T   `json:"content"`
}

// Write stores a JSON file, whole or not at all.
func Write[T any](path string, content T) error {
	return atomicfile.WriteJSON(path, Versioned[T]{formatVersion, content})
}

// damaged is the error of a stored file that was read, and is not what advgap wrote.
type damaged struct{ error }

func (d damaged) Unwrap() error { return d.error }

// ReadIntact is [Read] for a file that can be made again: a damaged one counts as missing.
func ReadIntact[T any](path string) (*T, error) {
	content, err := Read[T](path)
	if errors.As(err, new(damaged)) {
		return nil, nil
	}
	return content, err
}

// Read reads what [Write] stored. It returns nil, and no error, if there is no such file.
func Read[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, syscall.ENOTDIR):
		return nil, fault.Newf("%s is a file, or lies in one; name a folder", filepath.Dir(path))
	case err != nil: // the file may be sound, so deleting it is no advice
		return nil, fault.In(path, err)
	}
	var stored Versioned[*T]
	switch err := json.Unmarshal(text, &stored); {
	case stored.Version > formatVersion:
		return nil, fault.Newf("%s has format version %d, and this advgap reads up to %d; upgrade advgap", path, stored.Version, formatVersion)
	case err != nil && (stored.Version > 0 || !json.Valid(text)):
		return nil, damaged{fault.Newf("%s cannot be read: %w; delete it to have it made again", path, err)}
	case err != nil, stored.Content == nil:
		return nil, damaged{fault.Newf("%s was not written by advgap; choose another folder", path)}
	}
	return stored.Content, nil
}
