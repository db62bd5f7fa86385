package advgap_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// Every case names a LIBTORCH, so build.sh has nothing to install.
func TestBuildSaysWhatToInstall(t *testing.T) {
	const library, header = "/lib/libtorch_cpu.so", "/include/torch/headeronly/version.h"
	checkout := fstest.MapFS{
		"bare" + library: {},
		"old" + library:  {},
		"old" + header:   {Data: []byte("#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 9\n")},
	}
	for _, script := range []string{"build.sh", "third_party/libtorch.sh"} {
		text, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		checkout[script] = &fstest.MapFile{Data: text}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, checkout); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ compiler, libtorch, want string }{
		{filepath.Join(dir, "g++"), "nowhere", "is missing. Install g++ 12 or later"},
		{"false", "nowhere", "cannot compile C++20. Install g++ 12 or later"},
		{"true", "nowhere", "it has no lib/libtorch_cpu.so. Point it at libtorch 2.10 or later"},
		{"true", "bare", "it has no C++ headers"},
		{"true", "old", "it is version 2.9, and advgap needs 2.10 or later"},
	} {
		build := exec.Command("bash", "build.sh")
		build.Dir, build.Env = dir, append(os.Environ(), "CXX="+c.compiler, "LIBTORCH="+c.libtorch)
		out, err := build.CombinedOutput()
		if message := string(out); err == nil || strings.Count(message, "\n") != 1 || !strings.Contains(message, c.want) {
			t.Errorf("CXX=%s LIBTORCH=%s: got %v and %q, want a failure in one line with %q", c.compiler, c.libtorch, err, message, c.want)
		}
	}
}
