package data

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/names"
)

// dependencies are all that a set is read from.
type dependencies struct {
	files   []layout.File
	meaning string // whatever decides its images and is not in those files; "" keeps the fingerprint as it is
}

// dependenciesAt finds the data set at a path, and what it is read from.
func dependenciesAt(source string) (*input, dependencies, error) {
	found, err := layout.Locate(context.Background(), source)
	in := &input{Input: found}
	if err != nil {
		return nil, dependencies{}, err
	} else if in.format().depends == nil {
		return in, dependencies{files: in.Files}, nil
	}
	d, err := in.format().depends(in)
	return in, d, err
}

// Files lists the files on disk that [Open] and [Fingerprint] read for a source.
// It downloads nothing, so a named set has only those that are in the cache.
func Files(source string) ([]string, error) {
	if e, ok := datasets.LookUp(source); ok {
		return e.Present(), nil
	}
	_, d, err := dependenciesAt(source)
	var paths []string
	for _, f := range d.files {
		if f.Archive != "" || f.Content == nil {
			paths = append(paths, cmp.Or(f.Archive, f.Path))
		}
	}
	return slices.Compact(paths), err
}

// Fingerprint identifies the data that [Open] would read. A path's is a hash of the set's files, wherever they lie,
// and of the versions of their decoders. A name's is the name, unless the cache holds other files than the published ones.
func Fingerprint(source string) (string, error) {
	hash := sha256.New()
	if e, ok := datasets.LookUp(source); ok {
		altered, err := e.Altered()
		if len(altered) == 0 {
			return e.Name, err
		}
		fmt.Fprintln(hash, e.Name, altered)
		return fmt.Sprintf("%x", hash.Sum(nil)), nil
	}
	in, d, err := dependenciesAt(source)
	if err != nil {
		return "", err
	}
	fmt.Fprintln(hash, in.Unsplit)
	if f := in.format(); f.version != 0 {
		fmt.Fprintln(hash, f.Name, f.version)
	}
	fmt.Fprint(hash, d.meaning)
	buffered := bufio.NewReaderSize(nil, 1<<18)
	for _, f := range d.files {
		r, err := f.Open()
		if err != nil {
			return "", f.Blame(err)
		}
		if buffered.Reset(r); layout.IsPicture(f) {
			start, _ := buffered.Peek(picture.SignatureSize) // A fault shows below.
			fmt.Fprint(hash, picture.Decoder(start))
		}
		if in.Unsplit && len(d.files) == 1 {
			f.Name = "" // it means nothing
		}
		fmt.Fprintf(hash, "%q %d\n", f.Name, r.Size())
		_, err = io.Copy(hash, buffered)
		if err := cmp.Or(err, r.Close()); err != nil {
			return "", f.Blame(err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

// cacheWarnings warns if a named set's files are not the published ones. They may only have been compressed anew.
func cacheWarnings(e datasets.Entry) ([]string, error) {
	altered, err := e.Altered()
	if len(altered) == 0 {
		return nil, err
	}
	dir, _, err := datasets.Cached(e.Name)
	return []string{fmt.Sprintf("%s: the checksum of %s is not the published one, so this may not be the published %s; "+
		"remove the file to download it again", dir, names.Join(slices.Sorted(maps.Keys(altered))), e.Name)}, err
}
