package results

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func TestSavedArraysGiveTheReportedNumbers(t *testing.T) {
	const n, eps = 60, 0.1
	var paths [2]string
	for seed := range paths {
		network := experiments.Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{16}}, Training: &train.Settings{Epochs: 3, LR: 0.01}}
		trained, err := trainInto(t.Context(), plan.Training{Network: network, Data: "fashion-mnist-sample", Limit: 300, Seed: seed}, t.TempDir())
		testkit.OK(t, err)
		paths[seed] = trained.Model
	}
	e := plan.Evaluation{
		Sources: [][]string{paths[:1]}, Targets: paths[1:], Selection: inputs.Selection{Data: "fashion-mnist-sample", Limit: n},
		Attacks: []attacks.Settings{{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: eps}}},
		Save:    examples.Destination{Path: filepath.Join(t.TempDir(), "x.npz")},
	}
	computed, err := Compute(t.Context(), torch.CPU, e)
	testkit.OK(t, err)
	out := computed.Substitutes[0].Evaluated
	content, err := os.ReadFile(e.Save.Path)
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

	correct := func(model, images string, i int) bool {
		correct := arrays[model+"pred"+images].Values.([]int64)[i] == arrays["y"].Values.([]int64)[i]
		if margin := arrays[model+"margin"+images].Values.([]float32)[i]; correct != (margin > 0) {
			t.Errorf("%s[%d] disagrees with its margin, %g", model+"pred"+images, i, margin)
		}
		return correct
	}
	target := out.Targets[0]
	got := []int{int(out.Correct), int(*out.RobustCorrect), target.Correct, target.Fooled, int(math.Round(n * *target.ErrorAll))}
	want := []int{
		count(n, func(i int) bool { return correct("", "", i) }),
		count(n, func(i int) bool { return correct("", "_adv", i) }),
		count(n, func(i int) bool { return correct("target0_", "", i) }),
		count(n, func(i int) bool { return correct("target0_", "", i) && !correct("target0_", "_adv", i) }),
		count(n, func(i int) bool { return !correct("target0_", "_adv", i) }),
	}
	if !slices.Equal(got, want) || target.Fooled == 0 {
		t.Errorf("reported %v, and the arrays give %v", got, want)
	}
}

func TestAProgramsPrecisionIsReadAsATypedOneIs(t *testing.T) {
	network := experiments.Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{2}}, Training: &train.Settings{Epochs: 1}}
	training := plan.Training{Network: network, Data: "fashion-mnist-sample", Limit: 10, Precision: "BF16"}
	trained, err := trainInto(t.Context(), training, t.TempDir())
	testkit.OK(t, err)
	if trained.Precision != jobs.BF16 {
		t.Errorf("BF16 trained in %s", trained.Precision)
	}
	_, err = Compute(t.Context(), torch.CPU, plan.Evaluation{Sources: [][]string{{trained.Model}}, Selection: inputs.Selection{Data: training.Data}, Precision: "half"})
	testkit.Refused(t, err, `unknown precision "half"`)
	_, err = run.New(t.Context(), plan.Study{Study: &experiments.Study{Precision: "half"}}, t.TempDir(), "")
	testkit.Refused(t, err, `unknown precision "half"`)
}

func trainInto(ctx context.Context, training plan.Training, dir string) (*Trained, error) {
	if err := run.Train(ctx, torch.CPU, training, dir); err != nil {
		return nil, err
	}
	return ReadTrained(dir)
}
