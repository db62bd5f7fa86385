package inputs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/label"
	"github.com/advgap/advgap/internal/plugin"
)

// Stem is a file's name without its folder and its ending.
func Stem(path string) string {
	base := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(base, filepath.Ext(base))
}

// ExpandHome replaces a leading ~ by the home folder.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// OnHub reports whether a model's name is no path, but that of a repository.
func OnHub(name string) bool { return strings.HasPrefix(name, "hf:") }

// Absolute returns an absolute path, or a repository's name as it is.
func Absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !OnHub(path) {
		return full
	}
	return path
}

// ModelName names a model by its file, or by its folder if training named the file. A repository's name is whole, dots and all.
func ModelName(path string) string {
	if _, name, ok := plugin.Split(path); ok {
		return name
	}
	if repository, revision, pinned := strings.Cut(path, "@"); OnHub(path) && pinned { // A revision may hold slashes.
		return filepath.Base(repository) + "@" + revision
	}
	if info, err := os.Stat(path); OnHub(path) || err == nil && info.IsDir() {
		return filepath.Base(Absolute(path))
	}
	if filepath.Base(path) == ModelFile {
		return filepath.Base(filepath.Dir(Absolute(path)))
	}
	return Stem(path)
}

// ModelNames gives the names by which tables call some model files: each one's short name, or as much
// of its path as tells it from others of that name.
func ModelNames(paths []string) (names []string) {
	for _, path := range paths {
		namesakes := slices.DeleteFunc(slices.Clone(paths), func(other string) bool {
			return ModelName(other) != ModelName(path) || Absolute(other) == Absolute(path)
		})
		if len(namesakes) == 0 {
			names = append(names, ModelName(path))
		} else {
			names = append(names, label.Shorten(append(namesakes, path))[len(namesakes)])
		}
	}
	return names
}
