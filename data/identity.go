package data

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/advgap/advgap/internal/datasets"
)

// Files lists the files on disk that [Open] and [Fingerprint] read for a source.
// It downloads nothing, so a named set has only those that are in the cache.
func Files(source string) ([]string, error) {
	if e, ok := datasets.LookUp(source); ok {
		return e.Present(), nil
	}
	in, err := locate(context.Background(), source)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, f := range in.files {
		if f.archive != "" || f.content == nil {
			paths = append(paths, cmp.Or(f.archive, f.path))
		}
	}
	return slices.Compact(paths), nil
}

// Fingerprint identifies the data that [Open] would read. A name's is constant
// and needs no files. A path's is a hash of the set's files, wherever they lie.
func Fingerprint(source string) (string, error) {
	if name, ok := datasets.Known(source); ok {
		return name, nil
	}
	in, err := locate(context.Background(), source)
	if err != nil {
		return "", err
	}
	hash, buffer := sha256.New(), make([]byte, 1<<18)
	fmt.Fprintln(hash, in.unsplit)
	if f := in.format; f.version != 0 {
		fmt.Fprintln(hash, f.name, f.version)
	}
	for _, f := range in.files {
		r, err := f.open()
		if err != nil {
			return "", f.blame(err)
		}
		if in.unsplit && len(in.files) == 1 {
			f.name = "" // it means nothing
		}
		fmt.Fprintf(hash, "%q %d\n", f.name, r.Size())
		_, err = io.CopyBuffer(hash, r, buffer)
		if err := cmp.Or(err, r.Close()); err != nil {
			return "", f.blame(err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
