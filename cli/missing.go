package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
)

// adviseOnMissing adds the next step to an error that ends at a file's not being there.
func adviseOnMissing(err error) error {
	missing, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(missing, fs.ErrNotExist) || !strings.HasSuffix(err.Error(), missing.Err.Error()) {
		return err
	}
	for path := filepath.Clean(missing.Path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if dangling := fault.Dangling(path); dangling != nil {
			return fault.In(path, dangling)
		}
	}
	return fmt.Errorf("%w; %s", err, whereElse(missing.Path))
}

func whereElse(path string) string {
	dir, base := filepath.Split(strings.TrimRight(path, "/"))
	entries, err := os.ReadDir(filepath.Clean(dir))
	switch {
	case strings.HasPrefix(path, "~"):
		return "the shell left ~ as it is, so write $HOME in its place"
	case strings.Contains(path, ","):
		return "if these are several files, separate them with spaces"
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("check the path, as there is no folder %s either", filepath.Clean(dir))
	}
	if near := names.Near(base, lists.Each(entries, fs.DirEntry.Name)); near != "" {
		return fmt.Sprintf("did you mean %q?", dir+near)
	}
	return "check the path"
}
