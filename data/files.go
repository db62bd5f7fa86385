package data

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/sniff"
)

// The limits that docs/data.md states.
const (
	maxBytes   = 4 << 30 // of a file or an archive when unpacked, and of a split's pixels
	maxFiles   = 2_000_000
	maxSide    = 1024 // of an image in a Set
	maxClasses = 100_000
)

var errTooLarge = fmt.Errorf("larger than the limit of %d GiB in memory; use fewer images, or smaller ones (`resize` N)", maxBytes>>30)

// A file lies in a folder, in an archive or in the program. One whose name
// ends in a slash is a folder, and has no content.
type file struct {
	name string // below the source, with slashes
	path string // as messages show it
	load func() ([]byte, error)

	dangling bool // whether it is a link that leads nowhere, and so may stand for a folder
}

func folder(name, path string) file {
	return file{name: name + "/", path: path, load: func() ([]byte, error) { return nil, nil }}
}

// parse hands over the file's content, and blames the file for any error.
func (f file) parse(parse func(content []byte) error) error {
	content, err := f.load()
	if err != nil {
		return fault.In(f.path, err)
	}
	return fault.In(f.path, explain(content, parse(content)))
}

// explain prefers the likelier cause of a failure to parse content, if there is one.
func explain(content []byte, err error) error {
	if cause := sniff.Check(content); err != nil && cause != nil {
		return cause
	}
	return err
}

func damaged(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return errors.New("cut short; download or copy it again")
	}
	return fmt.Errorf("cut short or corrupt (%w); download or copy it again", err)
}

func diskFile(name, location string) file {
	return file{name: name, path: location, load: func() ([]byte, error) {
		switch info, err := os.Stat(location); {
		case err != nil:
			return nil, cmp.Or(fault.Dangling(location), err)
		case !info.Mode().IsRegular():
			return nil, errors.New("not an ordinary file")
		case info.Size() > maxBytes:
			return nil, errTooLarge
		}
		return os.ReadFile(location)
	}}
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
		for _, entry := range slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return hidden(e.Name()) }) {
			name := path.Join(dir, entry.Name())
			var info fs.FileInfo
			f := diskFile(name, filepath.Join(root, name))
			if !entry.Type().IsRegular() {
				info, _ = os.Stat(f.path) // The cause shows if the file is read.
				f.dangling = info == nil
			}
			if info == nil || !info.IsDir() {
				files = append(files, f)
			} else if !slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
				files = append(files, folder(name, filepath.Join(root, name)))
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

var archiveName = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar)$`)

// listArchive unpacks a tar file into memory, so that no name in it can touch the disk.
func listArchive(ctx context.Context, archive file) (files []file, err error) {
	err = archive.parse(func(content []byte) error {
		if err := sniff.Check(content); err != nil {
			return err
		}
		stream, err := unzipped(content)
		if err != nil {
			return damaged(err)
		}
		members, left, seen := map[string][]byte{}, int64(maxBytes), 0
		for r := tar.NewReader(stream); ctx.Err() == nil; {
			header, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return damaged(err)
			}
			name, target := path.Clean("/" + header.Name)[1:], path.Clean("/" + header.Linkname)[1:]
			size := min(header.Size, maxBytes) + int64(len(name)+len(members[target]))
			if left -= size; left < 0 {
				return errTooLarge
			}
			if seen++; seen > maxFiles {
				return fmt.Errorf("more than the limit of %d files", maxFiles)
			}
			switch {
			case name == "" || slices.ContainsFunc(strings.Split(name, "/"), hidden):
			case header.Typeflag == tar.TypeLink:
				members[name] = members[target]
			case header.Typeflag == tar.TypeSymlink:
				return fmt.Errorf("%q is a symbolic link; unpack the archive, or make it with tar --dereference", name)
			case header.Typeflag == tar.TypeGNUSparse || slices.ContainsFunc(slices.Collect(maps.Keys(header.PAXRecords)), sparseKey):
				return fmt.Errorf("%q is a sparse file, whose size the archive does not vouch for; unpack the archive", name)
			case header.Typeflag == tar.TypeDir:
				files = append(files, folder(name, archive.path+"/"+name))
			default:
				if members[name], err = io.ReadAll(r); err != nil {
					return damaged(err)
				}
			}
		}
		for name, content := range members {
			files = append(files, file{name: name, path: archive.path + "/" + name, load: func() ([]byte, error) { return content, nil }})
		}
		if _, err := io.CopyN(io.Discard, stream, 1<<20); !errors.Is(err, io.EOF) && err != nil { // gzip's checksum comes last
			return damaged(err)
		}
		return nil
	})
	return files, cmp.Or(ctx.Err(), err)
}

func sparseKey(key string) bool { return strings.HasPrefix(key, "GNU.sparse.") }

// unzipped reads content that may or may not be gzipped.
func unzipped(content []byte) (io.Reader, error) {
	if bytes.HasPrefix(content, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(bytes.NewReader(content))
	}
	return bytes.NewReader(content), nil
}
