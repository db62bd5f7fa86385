package layout

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/spool"
)

// ArchiveName matches the names of tar files.
var ArchiveName = regexp.MustCompile(`(?i)\.(tar\.gz|tgz|tar)$`)

func isArchive(f File) bool { return !IsPicture(f) && ArchiveName.MatchString(f.Name) }

// ListArchive unpacks a tar file into one temporary file, so that no name in it can touch the disk.
func ListArchive(ctx context.Context, archive File) (files []File, err error) {
	err = archive.Scan(func(content *io.SectionReader) error {
		if content.Size() == 0 {
			return Damaged(io.EOF)
		}
		stream, err := Unzipped(content)
		if err != nil {
			return Damaged(err)
		}
		var unpacked spool.File
		members, left, seen := map[string]*io.SectionReader{}, int64(maxUnpacked), 0
		for r := tar.NewReader(stream); ctx.Err() == nil; {
			header, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return Damaged(err)
			}
			name, target := path.Clean("/" + header.Name)[1:], path.Clean("/" + header.Linkname)[1:]
			if left -= min(header.Size, maxUnpacked) + int64(len(name)); left < 0 {
				return fmt.Errorf("larger than the limit of %d GiB for an archive; unpack it", maxUnpacked>>30)
			}
			if seen++; seen > maxFiles {
				return fmt.Errorf("more than the limit of %d files", maxFiles)
			}
			switch {
			case name == "" || slices.ContainsFunc(strings.Split(name, "/"), hidden):
			case header.Typeflag == tar.TypeLink:
				members[name] = cmp.Or(members[target], io.NewSectionReader(&unpacked, 0, 0))
			case header.Typeflag == tar.TypeSymlink:
				return fmt.Errorf("%q is a symbolic link; unpack the archive, or make it with tar --dereference", name)
			case header.Typeflag == tar.TypeGNUSparse || slices.ContainsFunc(slices.Collect(maps.Keys(header.PAXRecords)), sparseKey):
				return fmt.Errorf("%q is a sparse file, whose size the archive does not vouch for; unpack the archive", name)
			case header.Typeflag == tar.TypeDir:
				files = append(files, folder(name, archive.Path+"/"+name))
			default:
				if members[name], err = unpacked.Add(r); err != nil {
					return Damaged(err)
				}
			}
		}
		for name, content := range members {
			files = append(files, File{Name: name, Path: archive.Path + "/" + name, Content: content, Archive: archive.Path})
		}
		if _, err := io.CopyN(io.Discard, stream, 1<<20); !errors.Is(err, io.EOF) && err != nil { // gzip's checksum comes last
			return Damaged(err)
		}
		return nil
	})
	return files, cmp.Or(ctx.Err(), err)
}

func sparseKey(key string) bool { return strings.HasPrefix(key, "GNU.sparse.") }

// Unzipped reads content that may or may not be gzipped.
func Unzipped(content io.Reader) (io.Reader, error) {
	r := bufio.NewReader(content)
	if start, _ := r.Peek(2); bytes.Equal(start, []byte{0x1f, 0x8b}) {
		return gzip.NewReader(r)
	}
	return r, nil
}
