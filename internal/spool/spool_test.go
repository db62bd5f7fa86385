package spool

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPartsSurviveTheMoveToTheDisk(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var f File
	texts := []string{"first", strings.Repeat("x", inMemory), "last"}
	var parts []io.Reader
	for _, text := range texts {
		part, err := f.Add(strings.NewReader(text))
		if parts = append(parts, part); err != nil {
			t.Fatal(err)
		}
	}
	for i, part := range parts {
		if got, err := io.ReadAll(part); string(got) != texts[i] {
			t.Errorf("part %d is %.10q (%v)", i, got, err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 || f.small != nil {
		t.Errorf("%v is on the disk, and %d bytes are in memory", left, len(f.small))
	}
}

func TestAMissingFolderIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	if _, err := new(File).Write(make([]byte, inMemory+1)); !errors.Is(err, ErrDisk) || !strings.Contains(err.Error(), "missing") {
		t.Error(err)
	}
}
