package layout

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
	MaxBytes    = 4 << 30  // of a file or of pixels that are held in memory
	maxUnpacked = 64 << 30 // of an archive
	maxFiles    = 20_000_000
)

// ErrTooLarge refuses a file beyond [MaxBytes].
var ErrTooLarge = fmt.Errorf("larger than the limit of %d GiB for a file of this format; an .npz or a folder of images may be larger", MaxBytes>>30)

// A File lies in a folder, in an archive or in the program. One whose name
// ends in a slash is a folder, and has no content.
type File struct {
	Name    string            // below the source, with slashes
	Path    string            // as messages show it
	Content *io.SectionReader // nil if it lies on the disk, at path
	Archive string            // the path of the one that holds it, if any

	dangling bool // whether it is a link that leads nowhere, and so may stand for a folder
}

// DiskFile is the file at path, under a name.
func DiskFile(name, path string) File { return File{Name: name, Path: path} }

// MemoryFile is a file with the given content.
func MemoryFile(name, path string, content []byte) File {
	return File{Name: name, Path: path, Content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}
}

func folder(name, path string) File { return MemoryFile(name+"/", path, nil) }

// An OpenFile that streamed images read is closed when they are collected.
type OpenFile struct {
	*io.SectionReader
	io.Closer
}

// Open opens the file for reading at any offset.
func (f File) Open() (OpenFile, error) {
	if f.Content != nil {
		return OpenFile{io.NewSectionReader(f.Content, 0, f.Content.Size()), io.NopCloser(nil)}, nil
	}
	info, err := os.Stat(f.Path)
	if err != nil {
		return OpenFile{}, cmp.Or(fault.Dangling(f.Path), err)
	} else if !info.Mode().IsRegular() {
		return OpenFile{}, errors.New("not an ordinary file")
	}
	disk, err := os.Open(f.Path)
	return OpenFile{io.NewSectionReader(disk, 0, info.Size()), disk}, err
}

// Load reads the whole file.
func (f File) Load() ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if r.Size() > MaxBytes {
		return nil, ErrTooLarge
	}
	content := make([]byte, r.Size())
	_, err = io.ReadFull(r, content)
	return content, err
}

// Parse hands over the file's content, and blames the file for any error.
func (f File) Parse(parse func(content []byte) error) error {
	content, err := f.Load()
	if err == nil {
		err = Explain(content, parse(content))
	}
	return f.Blame(err)
}

// Scan is Parse for a file that need not fit in memory. It stays open for what scan keeps.
func (f File) Scan(scan func(r *io.SectionReader) error) error {
	r, err := f.Open()
	if err == nil {
		err = r.Explain(scan(r.SectionReader))
	}
	return f.Blame(err)
}

// Blame puts the file's path before an error, unless the temporary disk is at fault.
func (f File) Blame(err error) error {
	if errors.Is(err, spool.ErrDisk) {
		return err
	}
	return fault.In(f.Path, err)
}

// Explain is [Explain] for the start of an open file.
func (r OpenFile) Explain(err error) error {
	if err == nil {
		return nil
	}
	start := make([]byte, 512)
	n, _ := r.ReadAt(start, 0)
	return Explain(start[:n], err)
}

// Explain replaces a parser's error by a likelier cause, such as a Git LFS pointer in place of the file.
func Explain(content []byte, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(sniff.Check(content), err)
}

// Damaged explains an error from reading a truncated or corrupt file.
func Damaged(err error) error {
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

// ListFolder returns the files below root. It follows links, except in circles.
func ListFolder(ctx context.Context, root string) ([]File, error) {
	var files []File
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
			f := DiskFile(name, location)
			if !entry.Type().IsRegular() {
				info, _ = os.Stat(f.Path) // The cause shows if the file is read.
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
