package data

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/sniff"
	"github.com/advgap/advgap/internal/spool"
)

// The limits that docs/formats.md states.
const (
	maxBytes    = 4 << 30  // of a file or of pixels that are held in memory
	maxUnpacked = 64 << 30 // of an archive
	maxFiles    = 20_000_000
	maxImages   = 100_000_000 // of an array
	maxSide     = 1024        // of an image in a Set
	maxPixels   = 64_000_000  // of one before it is resized
	maxClasses  = 100_000
)

var errTooLarge = fmt.Errorf("larger than the limit of %d GiB for a file of this format; an .npz or a folder of images may be larger", maxBytes>>30)

// A file lies in a folder, in an archive or in the program. One whose name
// ends in a slash is a folder, and has no content.
type file struct {
	name    string            // below the source, with slashes
	path    string            // as messages show it
	content *io.SectionReader // nil if it lies on the disk, at path
	archive string            // the path of the one that holds it, if any

	dangling bool // whether it is a link that leads nowhere, and so may stand for a folder
}

func diskFile(name, path string) file { return file{name: name, path: path} }

func memoryFile(name, path string, content []byte) file {
	return file{name: name, path: path, content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}
}

func folder(name, path string) file { return memoryFile(name+"/", path, nil) }

// An openFile that streamed images read is closed when they are collected.
type openFile struct {
	*io.SectionReader
	io.Closer
}

func (f file) open() (openFile, error) {
	if f.content != nil {
		return openFile{io.NewSectionReader(f.content, 0, f.content.Size()), io.NopCloser(nil)}, nil
	}
	info, err := os.Stat(f.path)
	if err != nil {
		return openFile{}, cmp.Or(fault.Dangling(f.path), err)
	} else if !info.Mode().IsRegular() {
		return openFile{}, errors.New("not an ordinary file")
	}
	disk, err := os.Open(f.path)
	return openFile{io.NewSectionReader(disk, 0, info.Size()), disk}, err
}

func (f file) load() ([]byte, error) {
	r, err := f.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.Size() > maxBytes {
		return nil, errTooLarge
	}
	content := make([]byte, r.Size())
	_, err = io.ReadFull(r, content)
	return content, err
}

// parse hands over the file's content, and blames the file for any error.
func (f file) parse(parse func(content []byte) error) error {
	content, err := f.load()
	if err == nil {
		err = explain(content, parse(content))
	}
	return f.blame(err)
}

// scan is parse for a file that need not fit in memory. It stays open for what scan keeps.
func (f file) scan(scan func(r *io.SectionReader) error) error {
	r, err := f.open()
	if err == nil {
		err = r.explain(scan(r.SectionReader))
	}
	return f.blame(err)
}

func (f file) blame(err error) error {
	if errors.Is(err, spool.ErrDisk) {
		return err
	}
	return fault.In(f.path, err)
}

func (r openFile) explain(err error) error {
	if err == nil {
		return nil
	}
	start := make([]byte, 512)
	n, _ := r.ReadAt(start, 0)
	return explain(start[:n], err)
}

// explain prefers the likelier cause of a failure to parse content, if there is one.
func explain(content []byte, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(sniff.Check(content), err)
}

func damaged(err error) error {
	if errors.Is(err, spool.ErrDisk) {
		return err
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("cut short; download or copy it again")
	}
	return fmt.Errorf("cut short or corrupt (%w); download or copy it again", err)
}

// hidden matches what operating systems and notebooks leave among a user's files.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || name == "__MACOSX" }

// listFolder returns the files below root. It follows links, except in circles.
func listFolder(ctx context.Context, root string) ([]file, error) {
	var files []file
	var walk func(dir string, above []fs.FileInfo) error
	seen := 0
	walk = func(dir string, above []fs.FileInfo) error {
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil {
			return fault.In(filepath.Join(root, dir), err)
		}
		if seen += len(entries); seen > maxFiles {
			return fault.Newf("%s: more than the limit of %d files; name the data set's own folder", root, maxFiles)
		}
		prefix, below := strings.TrimSuffix(filepath.Join(root, dir, "x"), "x"), strings.TrimPrefix(dir+"/", "/")
		for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return hidden(e.Name()) }) {
			var info fs.FileInfo
			location := prefix + entry.Name()
			name := location[len(location)-len(below)-len(entry.Name()):] // It shares the path's memory.
			f := diskFile(name, location)
			if !entry.Type().IsRegular() {
				info, _ = os.Stat(f.path) // The cause shows if the file is read.
				f.dangling = info == nil
			}
			if info == nil || !info.IsDir() {
				files = append(files, f)
			} else if !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
				files = append(files, folder(name, location))
				if err := walk(name, append(above, info)); err != nil {
					return err
				}
			}
		}
		return ctx.Err()
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, fault.In(root, err)
	}
	err = walk("", []fs.FileInfo{info})
	return files, err
}
