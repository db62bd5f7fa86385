package report

import (
	"encoding/json"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestRunWithNothingDone(t *testing.T) {
	for _, preset := range experiments.Presets() {
		dir := t.TempDir()
		summary, err := WriteResults(dir, unmeasured(t, preset))
		testkit.OK(t, err)
		text, err := json.Marshal(summary)
		testkit.OK(t, err)
		contains(t, string(text), `"done":0`, `"findings":[]`, `"gen_err":null`, `"rate":null`)
		contains(t, read(t, dir, pageFile), "The run is unfinished: 0 of", "Nothing is measured yet.")
		lacks(t, read(t, dir, pageFile), "<img", "NaN", ">0.0%<")
	}
}

func TestOnlyItsOwnOldFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	_, err := WriteResults(dir, unmeasured(t, "demo"))
	testkit.OK(t, err)
	contains(t, read(t, dir, "tables/early-stop.tex"), `\toprule`)
	testkit.OK(t, os.WriteFile(filepath.Join(dir, "tables/mine.tex"), []byte("mine"), 0o666))
	_, err = WriteResults(dir, unmeasured(t, "demo", "early_stop=false"))
	testkit.OK(t, err)
	if stale, _ := filepath.Glob(filepath.Join(dir, "tables/early-stop*")); stale != nil || read(t, dir, "tables/mine.tex") != "mine" {
		t.Errorf("left %v", stale)
	}
}

func TestNamesGiveDistinctPlainFiles(t *testing.T) {
	f := folder{files: map[string][]byte{"figures/a-b-beta-1.pdf": {}}}
	if got := f.unused("figures/" + slug("../A <b> β=1%")); got != "figures/a-b-beta-1-2" {
		t.Errorf("got %s", got)
	}
}

func TestNamesThatLoseLettersKeepTheirOwnFiles(t *testing.T) {
	long, seen := strings.Repeat("a", 120), map[string]string{}
	for _, name := range []string{"größe", "grüße", "gr e", "猫", "犬", "", "модель", "сеть", long + "1", long + "2"} {
		got := slug("rate " + name)
		if other, taken := seen[got]; taken || strings.Trim(got, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
			t.Errorf("%q gives %s, as does %q", name, got, other)
		}
		seen[got] = name
	}
}

func TestFigure1Order(t *testing.T) {
	for assignment, want := range map[string]string{
		"beta=[3, inf, 1.3]": "1.3 3 ∞ ES",
		"beta=inf":           "β=∞ ES",
		"dropout=[0, 0.5]":   "1 2 ∞ ES",
	} {
		s := arrange(unmeasured(t, "quick", assignment))
		if axis, _, _ := s.regulariserAxis(s.models); strings.Join(axis.Names, " ") != want {
			t.Errorf("%s: got %q, want %s", assignment, axis.Names, want)
		}
	}
}

func TestPerturbationsShareAScale(t *testing.T) {
	got := strip(results.GalleryImage{
		Shape: data.Shape{Channels: 3, Height: 1, Width: 1}, Label: "cat", Predicted: "dog",
		Clean: []float32{0.5, 0.25, 1}, Baseline: []float32{0.5625, 0.25, 1}, Regularised: []float32{0.375, 0.375, 1},
	})
	for i, want := range []color.RGBA{{128, 64, 255, 255}, {191, 128, 128, 255}, {0, 255, 128, 255}} {
		if pixel := got.Pictures[i].At(0, 0); pixel != want || got.Label != "cat → dog" {
			t.Errorf("picture %d of %s is %v, want %v", i, got.Label, pixel, want)
		}
	}
}

func TestAStudyWarnsOfAnAttackThatHadNoGradient(t *testing.T) {
	// The one hidden unit's input overflows tanh, whose slope is then exactly zero.
	run := planOf(t, "demo", "substitutes={arch: mlp, hidden: 1, activation: tanh, mean: -1e6, std: 1}", "training={epochs: 1}", "precision=fp32",
		"targets={arch: mlp, hidden: 1}", "target_training={epochs: 1}", "beta=inf", "early_stop=false", "images={train: 20, validation: 10, report: 30}")
	var said strings.Builder
	testkit.OK(t, run.Execute(progress.To(t.Context(), &said), torch.CPU))
	summary, err := Write(run.Dir)
	testkit.OK(t, err)
	contains(t, said.String(), "30 of 30 images had a zero gradient")
	contains(t, strings.Join(summary.Warnings, "\n"),
		"under fgm l2 20% on its training images, 20 of 20 images had a zero gradient", "on its reporting images, 30 of 30")
	contains(t, strings.Join(summary.Findings, "\n"), "predicts one class for every image")
}
