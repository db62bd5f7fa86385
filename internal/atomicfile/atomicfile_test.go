package atomicfile_test

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/testkit"
)

func TestASaveRemovesWhatAKilledOneLeft(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "x.npz")
	testkit.OK(t, os.WriteFile(filepath.Join(dir, ".x.npz.mine"), nil, 0o666))
	testkit.OK(t, atomicfile.Write(path, func(io.Writer) error {
		pending, _ := filepath.Glob(filepath.Join(dir, ".x.npz[0-9]*"))
		// A second writer leaves the first one's file alone. A copy of it stands for a killed one's.
		testkit.OK(t, atomicfile.WriteBytes(path, nil))
		_, err := os.Stat(pending[0])
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, ".x.npz1234567890123456"), nil, 0o666))
	}))
	testkit.OK(t, atomicfile.WriteBytes(path, nil))
	if left, _ := fs.Glob(os.DirFS(dir), "*"); !slices.Equal(left, []string{".x.npz.mine", "x.npz"}) {
		t.Errorf("the folder holds %q", left)
	}
}
