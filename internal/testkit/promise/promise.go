// Package promise compares advgap's interfaces with the lists in api/, which may only grow.
package promise

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

const howToAdd = "ADVGAP_PROMISE=add ./build.sh go test -run Promise ./..."

// Kept checks that lines are those of api/NAME.txt. Under ADVGAP_PROMISE=add it
// adds the new ones there. It never removes any.
func Kept(t *testing.T, name string, lines []string) {
	t.Helper()
	path := filepath.Join(Root(t), "api", name+".txt")
	text, err := os.ReadFile(path)
	testkit.OK(t, err)
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lacking(lines, promised) {
		t.Errorf("this is a break: api/%s.txt promises what is now gone or changed; put it back:\n%s", name, line)
	}
	switch added := lacking(promised, lines); {
	case len(added) == 0:
	case os.Getenv("ADVGAP_PROMISE") == "add":
		all := slices.Compact(slices.Sorted(slices.Values(append(promised, added...))))
		testkit.OK(t, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666))
	default:
		t.Errorf("api/%s.txt lacks these. To promise them for good, run %s\n%s", name, howToAdd, strings.Join(added, "\n"))
	}
}

// lacking returns the wanted lines that are not among those at hand.
func lacking(atHand, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return slices.Contains(atHand, line) })
}

// Root is the folder of go.mod.
func Root(t testing.TB) string {
	t.Helper()
	path, err := exec.Command("go", "env", "GOMOD").Output()
	testkit.OK(t, err)
	return filepath.Dir(strings.TrimSpace(string(path)))
}
