package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// A fixture is a copy of testdata/v1: each stored format as version 1 wrote it.
// Those files are never made again, since users have others like them.
type fixture struct {
	*testing.T
	dir string
}

func stored(t *testing.T) fixture {
	t.Helper()
	f := fixture{t, t.TempDir()}
	testkit.OK(t, os.CopyFS(f.dir, os.DirFS("testdata/v1")))
	return f
}

// advgap runs a command line in the copy, and returns what it printed.
func (f fixture) advgap(line string) []byte {
	f.Helper()
	var messages bytes.Buffer
	command := exec.CommandContext(f.Context(), "advgap", strings.Fields(line)...)
	command.Dir, command.Stderr, command.Env = f.dir, &messages, append(os.Environ(), "CUDA_VISIBLE_DEVICES=", "ADVGAP_CACHE="+f.dir)
	out, err := command.Output()
	if err != nil {
		f.Fatalf("advgap %s: %v\n%s", line, err, &messages)
	}
	return out
}

func (f fixture) read(name string) []byte {
	f.Helper()
	content, err := os.ReadFile(filepath.Join(f.dir, name))
	testkit.OK(f, err)
	return content
}

func (f fixture) results() [][]string {
	f.Helper()
	rows, err := csv.NewReader(bytes.NewReader(f.read("run/results.csv"))).ReadAll()
	testkit.OK(f, err)
	return rows
}

// jobFiles maps the path of each file of the run's jobs to its content.
func (f fixture) jobFiles() map[string]string {
	f.Helper()
	all := map[string]string{}
	testkit.OK(f, fs.WalkDir(os.DirFS(f.dir), "run/jobs", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path] = string(f.read(path))
		}
		return err
	}))
	return all
}

// toleranceOf is how far a command may move a stored result: a report reads it, and a run measures it again.
func toleranceOf(line string) float64 {
	if strings.HasPrefix(line, "report") {
		return 1e-9
	}
	return 1e-3
}

// keptFiles is jobFiles less the new jobs of those kinds whose method has been corrected since, which are done anew. No model is among them.
func (f fixture) keptFiles(stored map[string]string) map[string]string {
	f.Helper()
	corrected, now := regexp.MustCompile(`^run/jobs/(eval|bound|certify|measure)-`), f.jobFiles()
	maps.DeleteFunc(now, func(path, _ string) bool { return corrected.MatchString(path) && stored[path] == "" })
	return now
}

// holds checks that a results.csv has the stored one's rows. It may have further columns.
func (f fixture) holds(want [][]string, tolerance float64) {
	f.Helper()
	got := f.results()
	if len(got) != len(want) {
		f.Fatalf("results.csv has %d rows, and had %d", len(got), len(want))
	}
	for i, row := range want {
		for column, cell := range row {
			what, j := fmt.Sprintf("%s of row %d", want[0][column], i), slices.Index(got[0], want[0][column])
			if j < 0 {
				f.Fatalf("results.csv has lost the column %s", want[0][column])
			}
			before, err := strconv.ParseFloat(cell, 64)
			if now, unread := strconv.ParseFloat(got[i][j], 64); err == nil && unread == nil {
				testkit.Near(f, what, now, before, tolerance)
			} else if got[i][j] != cell {
				f.Errorf("%s is %q, and was %q", what, got[i][j], cell)
			}
		}
	}
}

// logits.json is PyTorch's, for the images in examples.npz.
func TestStoredModelsGiveTheirLogits(t *testing.T) {
	f := stored(t)
	f.advgap("import exported.pt --out imported.safetensors")
	arrays, err := npz.Read(f.read("examples.npz"))
	testkit.OK(t, err)
	for _, name := range []string{"trained/model.safetensors", "imported.safetensors"} {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, filepath.Join(f.dir, name))
			testkit.OK(t, err)
			x := torch.New(s, arrays["x"].Values.([]float32), arrays["x"].Shape...)
			testkit.AllNear(t, name, m.Freeze(torch.Float32)(x), printed[[]float64](t, f.read("logits.json")), 1e-4)
			if m.Preprocessing != m.Architecture.Resizing() || m.Classes[9] != "Ankle boot" {
				t.Errorf("%s has the preprocessing %v and the classes %q", name, m.Preprocessing, m.Classes)
			}
		})
	}
	// The bounds find the initial weights by the model's provenance.
	report := printed[bounds.Report](t, f.advgap("bound trained/model.safetensors --data fashion-mnist-sample --limit 50 --json"))
	if last := report.MeasureBounds[len(report.MeasureBounds)-1]; last.Log10 == nil {
		t.Errorf("%s is undefined: %v", last.Name, report.Notes)
	}
}

func TestStoredExamplesAreSavedAlikeAndReadAsData(t *testing.T) {
	f := stored(t)
	f.advgap("transfer --from trained/model.safetensors --to trained/initial.safetensors --data fashion-mnist-sample " +
		"--limit 8 --attack fgm --eps 0.5 --target-class 0 --save again.npz")
	before, err := npz.Read(f.read("examples.npz"))
	testkit.OK(t, err)
	now, err := npz.Read(f.read("again.npz"))
	testkit.OK(t, err)
	for name, want := range before {
		got := now[name]
		same := reflect.DeepEqual(got.Values, want.Values)
		if floats, ok := got.Values.([]float32); ok {
			same = slices.EqualFunc(floats, want.Values.([]float32), func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-4 })
		}
		if !same || !slices.Equal(got.Shape, want.Shape) {
			t.Errorf("%s is %v, and was %v", name, got, want)
		}
	}
	set, err := data.Open(t.Context(), filepath.Join(f.dir, "examples.npz"), data.Options{})
	testkit.OK(t, err)
	if !slices.Equal(set.Test.Floats, before["x_adv"].Values.([]float32)) || !slices.Equal(set.Test.Labels, []int{9, 2, 1, 1, 6, 1, 4, 6}) {
		t.Errorf("as data it has the labels %v, or other images than x_adv", set.Test.Labels)
	}
}

func TestAStoredRunIsReportedAndNotTrainedAgain(t *testing.T) {
	f := stored(t)
	results, jobs := f.results(), f.jobFiles()
	if status := printed[map[string]any](t, f.advgap("status run --json")); status["done"] != 16.0 || status["waiting"] != 0.0 {
		t.Errorf("the status is %v", status)
	}
	for _, line := range []string{"report run", "run run/study.resolved.yaml --out run", "run study.yaml --out run"} {
		testkit.OK(t, os.Remove(filepath.Join(f.dir, "run/results.csv")))
		f.advgap(line)
		if f.holds(results, toleranceOf(line)); !maps.Equal(f.keptFiles(jobs), jobs) {
			t.Fatalf("advgap %s did work that was stored: a job's identity has changed", line)
		}
	}
	if pictures, _ := filepath.Glob(filepath.Join(f.dir, "run/figures/perturbations-*")); pictures == nil {
		t.Error("the report drew none of the stored examples")
	}
}

func TestAStoredRunsModelsAndExamplesServeNewJobs(t *testing.T) {
	f := stored(t)
	results := f.results()
	for _, j := range printed[struct{ Jobs []run.JobStatus }](t, f.advgap("status run --json")).Jobs {
		if _, err := os.Stat(filepath.Join(f.dir, j.Dir, "examples.npz")); err != nil && !strings.HasPrefix(j.ID, "train-") {
			testkit.OK(t, os.RemoveAll(filepath.Join(f.dir, j.Dir)))
		}
	}
	f.advgap("run study.yaml --out run")
	f.holds(results, 1e-3)
}

func TestAStoredStateCarriesOn(t *testing.T) {
	f := stored(t)
	history := func(dir string) []train.Epoch {
		return printed[struct{ Content train.Record }](t, f.read(dir+"/history.json")).Content.History
	}
	_, metadata, err := tensorfile.Parse(f.read("interrupted/state.safetensors"))
	testkit.OK(t, err)
	first, unbroken := printed[train.Record](t, []byte(metadata["record"])).History, history("trained")
	f.advgap("train " + string(f.read("train.flags")) + " --norm l2 --out interrupted")
	resumed := history("interrupted")
	if len(first) != 1 || len(resumed) != 3 || !reflect.DeepEqual(resumed[0], first[0]) { // its time shows that it was not done again
		t.Fatalf("%+v became %+v", first, resumed)
	}
	// The stored run let its batch norm undo the clip. From the second epoch on the clip binds, so the losses differ from there.
	testkit.Near(t, "the first loss", resumed[0].Loss, unbroken[0].Loss, 1e-3)
	if resumed[2].Loss >= resumed[0].Loss {
		t.Errorf("it has not learnt on: %+v", resumed)
	}
	for _, layer := range printed[bounds.Report](t, f.advgap("bound interrupted/model.safetensors --data fashion-mnist-sample --limit 10 --json")).Layers {
		if layer.Spectral > 2*1.001 {
			t.Errorf("%s has the norm %g, over β", layer.Name, layer.Spectral)
		}
	}
}

func TestPromisedColumns(t *testing.T) {
	dir := stored(t)
	dir.advgap("report run")
	var lines []string
	for i, column := range dir.results()[0] {
		lines = append(lines, fmt.Sprintf("%02d %s", i+1, column))
	}
	promise.Kept(t, "results-csv", lines)
}
