package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// The logits are PyTorch's, for the files that these were imported from.
func TestStoredModelsOfVersion2GiveTheirLogits(t *testing.T) {
	for name, source := range map[string]string{"program": "exported/mixed-2.13", "preprocessing": "hub/vit_tiny_patch8_32"} {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, filepath.Join("testdata/v2", name+".safetensors"))
			testkit.OK(t, err)
			content, err := os.ReadFile("../../models/checkpoint/testdata/" + source + ".safetensors")
			testkit.OK(t, err)
			want, _, err := tensorfile.Parse(content)
			testkit.OK(t, err)
			testkit.AllNear(t, name, m.Freeze(torch.Float32)(want["x"].Upload(s)), torch.Values[float64](want["logits"].Upload(s)), 1e-4)
			if (m.Preprocessing.ShortSide == 35) != (name == "preprocessing") {
				t.Errorf("the images of %s are %v", name, m.Preprocessing)
			}
		})
	}
}

func TestAStoredComparisonIsReported(t *testing.T) {
	f := fixture{t, t.TempDir()}
	testkit.OK(t, os.CopyFS(filepath.Join(f.dir, "run"), os.DirFS("testdata/v2/table")))
	want := f.results()
	f.advgap("report run")
	f.holds(want, 0)
	if len(f.read("run/tables/transfer.tex")) == 0 {
		t.Error("the table is empty")
	}
}

func storedTraining(t *testing.T) fixture {
	t.Helper()
	f := fixture{t, t.TempDir()}
	testkit.OK(t, os.CopyFS(f.dir, os.DirFS("testdata/v2/training")))
	return f
}

func TestStoredVariantsMeasuresAndCertificatesAreReportedAndNotTrainedAgain(t *testing.T) {
	for study, upgrade := range map[string]string{"variants": " --set attacks.norm=l2", "certified": ""} {
		f := storedTraining(t)
		testkit.OK(t, os.Rename(filepath.Join(f.dir, study), filepath.Join(f.dir, "run")))
		results, jobs := f.results(), f.jobFiles()
		for _, line := range []string{"report run", "run run/study.resolved.yaml --out run", "run " + study + ".yaml --out run" + upgrade} {
			testkit.OK(t, os.Remove(filepath.Join(f.dir, "run/results.csv")))
			f.advgap(line)
			if f.holds(results, toleranceOf(line)); !maps.Equal(f.keptFiles(jobs), jobs) {
				t.Fatalf("%s: advgap %s did work that was stored: a job's identity has changed", study, line)
			}
		}
	}
}

func TestAStoredFinishedRunTakesMoreEpochs(t *testing.T) {
	f := storedTraining(t)
	train := func(flags string) results.Trained {
		return printed[results.Trained](t, f.advgap("train --json "+string(f.read("train.flags"))+flags))
	}
	first, longer, unbroken := train("--epochs 2 --out finished"), train("--epochs 3 --out finished"), train("--epochs 3 --out unbroken")
	if len(longer.History) != 3 || !reflect.DeepEqual(longer.History[:2], first.History) { // Their times show that they were not done again.
		t.Fatalf("%+v became %+v", first.History, longer.History)
	}
	testkit.Near(t, "the last loss", longer.History[2].Loss, unbroken.History[2].Loss, 1e-3)
	testkit.Near(t, "the averaged model's accuracy", longer.Test.Accuracy, unbroken.Test.Accuracy, 5e-3)
}

func TestAStoredGeneratorMakesItsExamples(t *testing.T) {
	f := storedTraining(t)
	f.advgap("eval game/model.safetensors --data fashion-mnist-sample --limit 4 --attack game --eps 0.5 --save again.npz")
	examples := func(name string) []float32 {
		arrays, err := npz.Read(f.read(name))
		testkit.OK(t, err)
		return arrays["x_adv"].Values.([]float32)
	}
	got := examples("again.npz")
	for i, want := range examples("game/examples.npz") {
		testkit.Near(t, "a pixel", float64(got[i]), float64(want), 1e-4)
	}
}

func TestAGeneratorOfALaterVersionIsRefused(t *testing.T) {
	f := storedTraining(t)
	digest := func(content []byte) []byte { return fmt.Appendf(nil, "%x", sha256.Sum256(content)) }
	generator := f.read("game/generator.safetensors")
	later := bytes.Replace(generator, []byte(`"generator_version":"1"`), []byte(`"generator_version":"2"`), 1)
	model := bytes.Replace(f.read("game/model.safetensors"), digest(generator), digest(later), 1)
	t.Chdir(f.dir)
	testkit.OK(t, os.WriteFile("generator.safetensors", later, 0o666))
	testkit.OK(t, os.WriteFile("model.safetensors", model, 0o666))
	out, _ := exec.CommandContext(t.Context(), "advgap", "eval", "model.safetensors", "--data", "fashion-mnist-sample", "--attack", "game", "--eps", "0.5").CombinedOutput()
	if !bytes.Contains(out, []byte(`format version "2"; upgrade advgap`)) {
		t.Errorf("got %s", out)
	}
}
