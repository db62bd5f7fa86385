package experiments

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func TestSavedArraysGiveTheReportedNumbers(t *testing.T) {
	const n, eps = 60, 0.1
	var paths [2]string
	for seed := range paths {
		network := Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{16}}, Training: &train.Settings{Epochs: 3, LR: 0.01}}
		trained, err := Training{Network: network, Data: "fashion-mnist-sample", Limit: 300, Seed: seed}.Run(t.Context(), torch.CPU, t.TempDir())
		testkit.OK(t, err)
		paths[seed] = trained.Model
	}
	e := Evaluation{
		Model: paths[0], Targets: paths[1:], Selection: Selection{Data: "fashion-mnist-sample", Limit: n},
		Attack: attacks.Settings{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: eps}}, Save: filepath.Join(t.TempDir(), "x.npz"),
	}
	out, err := e.Run(t.Context(), torch.CPU)
	testkit.OK(t, err)
	content, err := os.ReadFile(e.Save)
	testkit.OK(t, err)
	arrays, err := npz.Read(content)
	testkit.OK(t, err)

	x, moved := arrays["x"].Values.([]float32), 0.0
	for i, v := range arrays["x_adv"].Values.([]float32) {
		moved = max(moved, math.Abs(float64(v-x[i])))
	}
	testkit.Near(t, "the largest change", moved, eps, 1e-6)
	if shape := arrays["x_adv"].Shape; !slices.Equal(shape, []int{n, 1, 28, 28}) {
		t.Errorf("x_adv has the shape %v", shape)
	}

	right := func(model, images string, i int) bool {
		right := arrays[model+"pred"+images].Values.([]int64)[i] == arrays["y"].Values.([]int64)[i]
		if margin := arrays[model+"margin"+images].Values.([]float32)[i]; right != (margin > 0) {
			t.Errorf("%s[%d] disagrees with its margin, %g", model+"pred"+images, i, margin)
		}
		return right
	}
	target := out.Targets[0]
	got := []int{out.Correct, *out.RobustCorrect, target.Correct, target.Fooled, int(math.Round(n * *target.ErrorAll))}
	want := []int{
		count(n, func(i int) bool { return right("", "", i) }),
		count(n, func(i int) bool { return right("", "_adv", i) }),
		count(n, func(i int) bool { return right("target0_", "", i) }),
		count(n, func(i int) bool { return right("target0_", "", i) && !right("target0_", "_adv", i) }),
		count(n, func(i int) bool { return !right("target0_", "_adv", i) }),
	}
	if !slices.Equal(got, want) || target.Fooled == 0 {
		t.Errorf("reported %v, and the arrays give %v", got, want)
	}
}

func TestAProgramsPrecisionIsReadAsATypedOneIs(t *testing.T) {
	network := Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{2}}, Training: &train.Settings{Epochs: 1}}
	training := Training{Network: network, Data: "fashion-mnist-sample", Limit: 10, Precision: "BF16"}
	trained, err := training.Run(t.Context(), torch.CPU, t.TempDir())
	testkit.OK(t, err)
	if trained.Precision != BF16 {
		t.Errorf("BF16 trained in %s", trained.Precision)
	}
	_, err = Evaluation{Model: trained.Model, Selection: Selection{Data: training.Data}, Precision: "half"}.Run(t.Context(), torch.CPU)
	testkit.Refused(t, err, `unknown precision "half"`)
	_, err = NewRun(&Study{Precision: "half"}, t.TempDir(), "")
	testkit.Refused(t, err, `unknown precision "half"`)
}
