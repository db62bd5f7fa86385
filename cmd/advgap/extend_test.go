package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
)

// buildOutside builds a program in a module of its own, which takes advgap from this checkout.
func buildOutside(t *testing.T, source []byte) (program string) {
	t.Helper()
	root, dir := promise.Root(t), t.TempDir()
	own, err := os.ReadFile(filepath.Join(root, "go.mod"))
	testkit.OK(t, err)
	sums, err := os.ReadFile(filepath.Join(root, "go.sum"))
	testkit.OK(t, err)
	_, required, _ := strings.Cut(string(own), "\n")
	mod := fmt.Sprintf("module mine\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", required, module, root)
	testkit.OK(t, os.CopyFS(dir, fstest.MapFS{"main.go": {Data: source}, "go.mod": {Data: []byte(mod)}, "go.sum": {Data: sums}}))
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "mine")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "mine")
}

func TestAProgramRunsAStudyWithItsOwnMethods(t *testing.T) {
	source, err := os.ReadFile("../../examples/extend/main.go")
	testkit.OK(t, err)
	first := buildOutside(t, source)
	newFolder := func(program string) *folder {
		small := []string{"--set=images={train: 64, validation: 16, report: 32}", "--set=training.epochs=150", "--set=target_training.epochs=1"}
		return &folder{T: t, program: program, dir: t.TempDir(), limit: ":", flags: append(small, "../../examples/extend/study.yaml")}
	}
	whole, broken := newFolder(first), newFolder(first)
	whole.start().ends(0, "noisy-fgm l2 10%", "With logit squeezing 0.1, Gen. Err.")
	killed := broken.start()
	broken.awaitTraining()
	testkit.OK(t, syscall.Kill(-killed.Process.Pid, syscall.SIGKILL))
	killed.ends(-1)
	broken.start().ends(0)
	if got, want := broken.contents(), whole.contents(); !maps.Equal(got, want) {
		t.Errorf("after a kill the run has %v, and unbroken %v", got, want)
	}

	// advgap itself reports on the run, though it cannot do it.
	fixture{t, whole.dir}.advgap("report .")
	rows, err := csv.NewReader(bytes.NewReader(fixture{t, whole.dir}.read("results.csv"))).ReadAll()
	testkit.OK(t, err)
	if last := len(rows[0]) - 1; rows[0][last] != "logit_squeezing" || rows[2][last] != "0.1" {
		t.Errorf("results.csv has %q", rows)
	}
	plain := newFolder("advgap")
	plain.start().ends(badInput, "unknown")

	// A new version of the regulariser leaves the target and the baseline as they are.
	whole.program = buildOutside(t, bytes.Replace(source, []byte("Version: 1,\n"), []byte("Version: 2,\n"), 1))
	whole.start("--dry-run").ends(0, "10 jobs, 6 done")

	help, err := exec.CommandContext(t.Context(), first, "train", "--help").Output()
	if text := string(help); err != nil || !strings.Contains(text, "--logit-squeezing W") || !strings.Contains(text, "--copies N") {
		t.Errorf("got %v and %s", err, help)
	}
}
