package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/testkit"
)

const side = 6

// coins are random images whose labels are coin flips, so that any model's true error is 50%.
type coins struct {
	pixels []uint8
	labels []int64
}

func flip(seed uint64, n int) (c coins) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range n {
		c.labels = append(c.labels, random.Int64N(2))
		for range side * side {
			c.pixels = append(c.pixels, uint8(random.IntN(256)))
		}
	}
	return c
}

func (c coins) between(from, to int) coins {
	return coins{c.pixels[from*side*side : to*side*side], c.labels[from:to]}
}

func (c coins) and(more coins) coins {
	return coins{slices.Concat(c.pixels, more.pixels), slices.Concat(c.labels, more.labels)}
}

func (c coins) arrays(suffix string) []npz.Array {
	n := len(c.labels)
	return []npz.Array{{Name: "x" + suffix, Shape: []int{n, 1, side, side}, Values: c.pixels}, {Name: "y" + suffix, Shape: []int{n}, Values: c.labels}}
}

// save writes data with no splits, or else a train and a test split.
func (f fixture) save(name string, splits ...coins) {
	f.Helper()
	arrays := splits[0].arrays("")
	if len(splits) > 1 {
		arrays = append(splits[0].arrays("_train"), splits[1].arrays("_test")...)
	}
	testkit.OK(f, atomicfile.Write(filepath.Join(f.dir, name), func(w io.Writer) error { return npz.Write(w, arrays...) }))
}

// refused checks that a command line exits with status 2, and gives the cause.
func (f fixture) refused(line, cause string) {
	f.Helper()
	command := exec.CommandContext(f.Context(), "advgap", strings.Fields(line)...)
	command.Dir = f.dir
	if out, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != badInput || !bytes.Contains(out, []byte(cause)) {
		f.Errorf("advgap %s: want status 2 and %q, got %v:\n%s", line, cause, command.ProcessState, out)
	}
}

// memorise trains a model that learns its images' labels by heart.
const memorise = "train --arch mlp --hidden 128 --epochs 40 --batch-size 32 --lr 0.01 --precision fp32 --json "

func withCoins(t *testing.T) (f fixture, train, test coins) {
	t.Helper()
	t.Parallel()
	f, train, test = fixture{t, t.TempDir()}, flip(1, 200), flip(2, 200)
	f.save("all.npz", train, test)
	return f, train, test
}

func (f fixture) certify(flags string) jobs.Certified {
	f.Helper()
	return printed[jobs.Certified](f.T, f.advgap("certify --norm linf --eps 0.0001 --json "+flags))
}

func TestTrainingImagesNeverCountTowardsAHeldOutBound(t *testing.T) {
	f, train, test := withCoins(t)
	f.save("few.npz", train.between(150, 170))
	f.save("mixed.npz", train.between(0, 100).and(test.between(0, 50)))
	f.save("one-duplicate.npz", test.and(train.between(7, 8)))
	f.save("other.npz", flip(3, 20), flip(4, 20))
	f.advgap(memorise + "--data all.npz --out m")
	f.advgap("export m/model.safetensors --out m.pt")
	f.advgap("import m.pt --out back.safetensors")
	f.advgap("train --start back.safetensors --data other.npz --epochs 1 --lr 0.00001 --out tuned")
	for _, model := range []string{"m/model.safetensors", "back.safetensors", "tuned/model.safetensors"} {
		for data, n := range map[string]int{"few.npz": 20, "mixed.npz": 50} {
			if got := f.certify(model + " --data " + data); got.ErrorBound != nil || got.N != n {
				t.Errorf("%s on %s: %d images and a bound, or none as %s", model, data, got.N, got.NoBound)
			}
		}
	}
	fresh, duplicate := f.certify("back.safetensors --data all.npz"), f.certify("back.safetensors --data one-duplicate.npz")
	if fresh.ErrorBound == nil || *fresh.ErrorBound < 0.5 || duplicate.Certified != fresh.Certified+1 || *duplicate.ErrorBound <= *fresh.ErrorBound {
		t.Errorf("fresh images give %+v, and with a training image %+v", fresh, duplicate)
	}
}

func TestAdversarialExamplesGiveNoHeldOutBound(t *testing.T) {
	f, _, _ := withCoins(t)
	f.advgap(memorise + "--data all.npz --out m")
	for _, saved := range []string{"adv.npz", "adv/"} {
		f.advgap("eval m/model.safetensors --data all.npz --split train --attack fgm --norm linf --eps 1/255 --save " + saved)
		if got := f.certify("m/model.safetensors --data " + saved); got.ErrorBound != nil {
			t.Errorf("%s gives the bound %v", saved, *got.ErrorBound)
		}
	}
	scored := printed[results.ScoredExamples](t, f.advgap("transfer --examples adv.npz --to m/model.safetensors --json"))
	if !strings.Contains(fmt.Sprint(scored.Warnings), "trained on 200 of these 200") {
		t.Errorf("the warnings are %q", scored.Warnings)
	}
}

// A model of format version 2 holds its training's settings, and the checksums of only a few of its images.
func TestAnEarlierModelsTrainingImagesAreKnownAsFarAsItsFileAllows(t *testing.T) {
	t.Parallel()
	f := storedTraining(t)
	const model = "finished/model.safetensors --data "
	if got := printed[bounds.Report](t, f.advgap("bound --json "+model+"fashion-mnist-sample")).Clean; got.Train.N != 40 || got.Gap == nil {
		t.Errorf("it has m = %d", got.Train.N)
	}
	f.advgap("eval " + model + "fashion-mnist-sample --split train --limit 40 --save seen.npz")
	f.advgap("eval " + model + "fashion-mnist-sample --limit 40 --save unknown.npz")
	for data, bounded := range map[string]bool{"fashion-mnist-sample": true, "seen.npz": false, "unknown.npz": false} {
		if got := f.certify(model + data + " --limit 1"); (got.ErrorBound != nil) != bounded {
			t.Errorf("%s gives %+v", data, got)
		}
	}
	if got := printed[results.Evaluated](t, f.advgap("eval --json "+model+"seen.npz")); !strings.Contains(fmt.Sprint(got.Warnings), "used in training") {
		t.Errorf("the warnings are %q", got.Warnings)
	}
}

func TestTrainingImagesAreKnownUnderOtherPreprocessing(t *testing.T) {
	f, train, _ := withCoins(t)
	f.save("few.npz", train.between(0, 20))
	f.advgap("train --arch mlp --hidden 4 --epochs 1 --data all.npz --resize 8 --out m")
	if got := f.certify("m/model.safetensors --data few.npz --interpolation bicubic"); got.ErrorBound != nil {
		t.Errorf("got the bound %v", *got.ErrorBound)
	}
}

func TestTheGapIsMeasuredOnTheImagesThatAModelWasTrainedOn(t *testing.T) {
	f, train, _ := withCoins(t)
	f.save("train.npz", train)
	f.save("other.npz", flip(3, 20), flip(4, 20))
	study := "data: all.npz\nprecision: fp32\nsubstitutes: {arch: mlp, hidden: 128}\ntraining: {epochs: 40, batch_size: 32, lr: 0.01}\n"
	testkit.OK(t, os.WriteFile(filepath.Join(f.dir, "study.yaml"), []byte(study), 0o666))
	f.advgap("run study.yaml --out run")
	half, _ := filepath.Glob(filepath.Join(f.dir, "run/jobs/train-*/model.safetensors"))
	f.advgap(memorise + "--data all.npz --limit 60 --out limited")
	f.advgap(memorise + "--data all.npz --early-stop --out stopped")
	margins := func(flags string) bounds.Margins {
		return printed[bounds.Report](t, f.advgap("bound --json "+flags)).Clean
	}
	for model, m := range map[string]int{half[0]: 100, "limited/model.safetensors": 60, "stopped/model.safetensors": 180} {
		if got := margins(model + " --data all.npz"); got.Train.N != m || m < 180 && *got.Gap < 0.35 {
			t.Errorf("%s has m = %d, and the gap %v", model, got.Train.N, *got.Gap)
		}
	}
	f.advgap(memorise + "--data all.npz --out whole")
	for _, data := range []string{"train.npz", "other.npz"} { // One has no new image, and the other no training image.
		if got := margins("whole/model.safetensors --data " + data); got.Gap != nil {
			t.Errorf("%s gives the gap %v", data, *got.Gap)
		}
	}

	// A study takes a finished model's own images too, and refuses one that has seen its test images.
	const finished = "run study.yaml --set training=null --set substitutes.arch=null --set substitutes.hidden=null --json --out finished --set substitutes.model="
	rows := printed[struct{ Results []map[string]any }](t, f.advgap(finished+"limited/model.safetensors")).Results
	if rows[0]["train_acc"] != 1.0 {
		t.Errorf("got %v", rows[0])
	}
	f.save("swapped.npz", flip(2, 200), train)
	f.refused(finished+"limited/model.safetensors --data swapped.npz", "was trained on test images of")
}

func TestUnsplitDataGivesThePartThatTrainingHeldOut(t *testing.T) {
	f, train, _ := withCoins(t)
	f.save("unsplit.npz", train)
	trained := printed[results.Trained](t, f.advgap(memorise+"--data unsplit.npz --out m"))
	const flags = " --data unsplit.npz --attack fgm --eps 1 --json"
	for _, line := range []string{
		"eval m/model.safetensors --save adv.npz",
		"transfer --from m/model.safetensors --to m/initial.safetensors",
		"transfer --from m/model.safetensors --to m/initial.safetensors --out table",
	} {
		if got := printed[results.Evaluated](t, f.advgap(line+flags)); got.N != 40 || *got.Accuracy != trained.Test.Accuracy {
			t.Errorf("%s: %v of %d, where training gave %+v", line, *got.Accuracy, got.N, trained.Test)
		}
	}
	if got := printed[results.Evaluated](t, f.advgap("transfer --from m/initial.safetensors --to m/model.safetensors"+flags)); got.N != 40 {
		t.Errorf("a target is shown %d images", got.N)
	}
	if got := f.certify("m/model.safetensors --data unsplit.npz"); got.N != 40 || got.ErrorBound != nil {
		t.Errorf("got %+v", got)
	}
	scored := printed[results.ScoredExamples](t, f.advgap("transfer --examples adv.npz --to m/model.safetensors --data unsplit.npz --eps 1 --json"))
	if scored.N != 40 || len(scored.OverBudget) > 0 {
		t.Errorf("the saved examples are not paired with their images: %+v", scored)
	}
}

func TestHeldOutImagesAreLeftOutOfExtraData(t *testing.T) {
	f, _, test := withCoins(t)
	f.save("extra.npz", flip(3, 100).and(test.between(0, 150)))
	f.save("test-again.npz", test)
	if got := printed[results.Trained](t, f.advgap(memorise+"--data all.npz --extra-data extra.npz --extra-share 0.5 --out m")).Test; got.Images != 200 || got.Accuracy > 0.62 {
		t.Errorf("got %+v", got)
	}
	f.refused(memorise+"--data all.npz --extra-data test-again.npz --extra-share 0.5 --out none", "is held out from this training")
}

func TestALimitSamplesDataThatIsGroupedByClass(t *testing.T) {
	f, train, test := withCoins(t)
	slices.Sort(train.labels)
	slices.Sort(test.labels)
	f.save("sorted.npz", train, test)
	f.advgap(memorise + "--data sorted.npz --limit 40 --out m")
	got := printed[results.Evaluated](t, f.advgap("eval m/model.safetensors --data sorted.npz --limit 40 --attack fgm --eps 1 --save adv/ --json"))
	for _, class := range got.PerClass {
		if class.N < 10 || class.Correct == 0 {
			t.Errorf("the classes are %+v", got.PerClass)
		}
	}
	if bound := f.certify("m/model.safetensors --data sorted.npz --limit 40").ErrorBound; bound == nil || *bound < 0.5 {
		t.Errorf("a random sample gives the bound %v", bound)
	}
	scored := printed[results.ScoredExamples](t, f.advgap("transfer --examples adv --to m/model.safetensors --data sorted.npz --eps 1 --json"))
	if scored.N != 40 || len(scored.OverBudget) > 0 {
		t.Errorf("the saved examples are not paired with their images: %+v", scored)
	}
	f.advgap("eval m/model.safetensors --data all.npz --limit 9 --save first.npz")
	arrays, err := npz.Read(f.read("first.npz"))
	if testkit.OK(t, err); !slices.Equal(arrays["y"].Values.([]int64), flip(2, 9).labels) {
		t.Errorf("other data gives the labels %v, and not its first", arrays["y"].Values)
	}
}

func TestDataMayLackAModelsLastClass(t *testing.T) {
	f, train, test := withCoins(t)
	three := coins{train.pixels, slices.Clone(train.labels)}
	for i := range 60 {
		three.labels[i] = 2
	}
	f.save("three.npz", three, test)
	f.advgap("train --arch mlp --hidden 4 --epochs 1 --data three.npz --out m")
	f.advgap("train --start m/model.safetensors --data all.npz --epochs 1 --out tuned")
	if got := printed[struct{ Classes []string }](t, f.advgap("inspect tuned/model.safetensors --json")); fmt.Sprint(got.Classes) != "[0 1 2]" {
		t.Errorf("it has the classes %v", got.Classes)
	}
	f.advgap("eval tuned/model.safetensors --data all.npz")
}

func TestAChangedInputIsNamed(t *testing.T) {
	f, train, test := withCoins(t)
	const line = "train --arch mlp --hidden 4 --epochs 1 --data all.npz --out m"
	f.advgap(line)
	f.save("all.npz", test, train)
	f.refused(line, "all.npz has changed since the model in m was trained")
}
