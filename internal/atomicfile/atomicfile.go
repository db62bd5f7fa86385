// Package atomicfile writes files whole or not at all, and hashes them.
package atomicfile

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/advgap/advgap/internal/fault"
)

// Write replaces the file at path with what write produces, making its folder
// if need be. After a failure or a crash the old file is untouched, and the next
// Write of that path removes what the crash left.
func Write(path string, write func(io.Writer) error) error {
	if err := replace(path, write); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

func replace(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var file *renameio.PendingFile
	release, err := begin(path, func() (_ string, err error) {
		if file, err = renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o666)); err != nil {
			return "", err
		}
		return file.Name(), nil
	})
	if err != nil {
		return err
	}
	defer release()
	defer file.Cleanup() //nolint:errcheck // it only removes the temporary file after another error
	buffered := bufio.NewWriter(file)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// WriteFolder makes the folder at path, which must be new or empty, with all that fill puts in dir or with nothing.
func WriteFolder(path string, fill func(dir string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	pending := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s%019d", filepath.Base(path), rand.Int64()))
	release, err := begin(path, func() (string, error) { return pending, os.Mkdir(pending, 0o777) })
	if err != nil {
		return err
	}
	defer release()
	defer os.RemoveAll(pending)
	if err := fill(pending); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(pending, path)
}

// Check finds, before long work, the usual reasons why [Write] would fail. It leaves nothing behind.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fault.Newf("%s is a folder; name a file", path)
	}
	dir := filepath.Dir(path)
	for _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	trial, err := os.CreateTemp(dir, ".trial")
	if err != nil {
		return fault.Newf("nothing can be written in %s: %w", dir, errors.Unwrap(err))
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// WriteBytes is [Write] for content that is already in memory.
func WriteBytes(path string, content []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// WriteJSON is [Write] for a value as JSON.
func WriteJSON(path string, value any) error {
	return Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(value) })
}

// Digest returns the SHA-256 of a file's content, in hexadecimal.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fault.In(path, err)
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), fault.In(path, err)
}
