package label

import (
	"path/filepath"
	"slices"
	"strings"
)

// Shorten drops the folders, file name and ending that all of some paths share,
// so that runs/a/model.safetensors and runs/b/model.safetensors become a and b.
func Shorten(paths []string) []string {
	names := slices.Clone(paths)
	drop := func(trim func(s, part string) string, part string) bool {
		if slices.ContainsFunc(names, func(name string) bool { return trim(name, part) == name || trim(name, part) == "" }) {
			return false
		}
		for i := range names {
			names[i] = trim(names[i], part)
		}
		return true
	}
	if !drop(strings.TrimSuffix, "/"+filepath.Base(names[0])) {
		drop(strings.TrimSuffix, filepath.Ext(names[0]))
	}
	for drop(strings.TrimPrefix, names[0][:strings.Index(names[0], "/")+1]) {
	}
	return names
}
