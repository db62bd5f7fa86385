package experiments

import (
	"os"
	"path/filepath"
	"strings"
)

func stem(path string) string {
	base := strings.TrimSuffix(filepath.Base(path), ".gz")
	return strings.TrimSuffix(base, filepath.Ext(base))
}

func isDeclaration(arch string) bool {
	ext := strings.ToLower(filepath.Ext(arch))
	return ext == ".yaml" || ext == ".yml"
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

// onHub reports whether a model's name is no path, but that of a repository.
func onHub(name string) bool { return strings.HasPrefix(name, "hf:") }

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !onHub(path) {
		return full
	}
	return path
}
