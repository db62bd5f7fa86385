package cli

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
)

// A library knows no command line, so its messages name settings in backquotes.
func TestLibrariesNameNoFlags(t *testing.T) {
	var flags []string
	for _, command := range newApp().Commands {
		for _, flag := range command.Flags {
			flags = append(flags, flag.Names()[0])
		}
	}
	inText, root := regexp.MustCompile(`(?m)^[^/\n]*"[^"\n]*--(`+strings.Join(flags, "|")+`)[^\w=-]`), os.DirFS(promise.Root(t))
	testkit.OK(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{"cli", "bench", "third_party"}, path) {
			return fs.SkipDir
		}
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			var source []byte
			if source, err = fs.ReadFile(root, path); inText.Match(source) {
				t.Errorf("%s names a flag: %s", path, inText.Find(source))
			}
		}
		return err
	}))
}

func TestARuntimesLastWordsAreHeldBack(t *testing.T) {
	var shown strings.Builder
	dump := "[1/2] done\nfatal error: runtime: out of memory\n\ngoroutine 1 [running]:\n"
	if !relay(&shown, strings.NewReader(dump)) || shown.String() != "[1/2] done\n" {
		t.Errorf("got %q", &shown)
	}
}
