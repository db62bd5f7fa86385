package datasets

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/download"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

// Cached returns the folder that holds the named set's files, or would, and
// whether they are all there. The built-in sample is ready and has no folder.
// The cache is $ADVGAP_CACHE, or else advgap in the user's cache folder.
func Cached(name string) (dir string, ready bool, err error) {
	if name, err = names.Find("data set", name, Names()); err != nil || name == Sample {
		return "", err == nil, err
	}
	cache := os.Getenv("ADVGAP_CACHE")
	if cache == "" {
		if cache, err = os.UserCacheDir(); err != nil {
			return "", false, fault.Newf("no folder to keep %s in (%w); set ADVGAP_CACHE", name, err)
		}
		cache = filepath.Join(cache, "advgap")
	}
	e, _ := LookUp(name)
	dir = filepath.Join(cache, name)
	return dir, len(e.missing(dir)) == 0, nil
}

// Fetch downloads those of the named set's files that the cache lacks, from
// $ADVGAP_MIRROR/NAME/FILE if that is set, and returns their folder.
func Fetch(ctx context.Context, name string) (dir string, err error) {
	dir, ready, err := Cached(name)
	if err != nil || ready {
		return dir, err
	}
	e, _ := LookUp(name)
	address := e.Address
	if mirror := os.Getenv("ADVGAP_MIRROR"); mirror != "" {
		if !strings.HasPrefix(mirror, "http://") && !strings.HasPrefix(mirror, "https://") {
			return "", fault.Newf("ADVGAP_MIRROR is %q, not an http:// or https:// address; for a folder, set ADVGAP_CACHE", mirror)
		}
		address = strings.TrimSuffix(mirror, "/") + "/" + e.Name + "/"
	}
	progress.Printf(ctx, "downloading %s to %s", e.Name, dir)
	for _, file := range e.missing(dir) {
		if err := download.File(ctx, download.Source{Address: address + file, SHA256: e.Sums[file]}, filepath.Join(dir, file)); ctx.Err() != nil {
			return "", ctx.Err()
		} else if err != nil {
			return "", fmt.Errorf("cannot download %s: %w; put %s from %s in %s, or give the path of a copy",
				address+file, err, strings.Join(e.missing(dir), ", "), e.Address, dir)
		}
	}
	return dir, nil
}

func (e Entry) missing(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e.Sums)), func(file string) bool {
		_, err := os.Stat(filepath.Join(dir, file))
		return err == nil
	})
}

// Present lists the paths of the set's files that the cache holds.
func (e Entry) Present() (paths []string) {
	for _, file := range slices.Sorted(maps.Keys(e.Sums)) {
		dir, _, _ := Cached(e.Name) // With no cache, no file is in it.
		if _, err := os.Stat(filepath.Join(dir, file)); dir != "" && err == nil {
			paths = append(paths, filepath.Join(dir, file))
		}
	}
	return paths
}

// Altered returns the SHA-256 of each of the set's files in the cache that is not the published one, by name.
func (e Entry) Altered() (map[string]string, error) {
	altered := map[string]string{}
	for _, path := range e.Present() {
		sum, err := atomicfile.Digest(path)
		if err != nil {
			return nil, err
		} else if name := filepath.Base(path); sum != e.Sums[name] {
			altered[name] = sum
		}
	}
	return altered, nil
}
