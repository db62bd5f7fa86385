package results

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// onLine calls a function at each line of progress that holds a text.
type onLine struct {
	text string
	do   func()
}

func (o onLine) Write(line []byte) (int, error) {
	if strings.Contains(string(line), o.text) {
		o.do()
	}
	return len(line), nil
}

// changingData is a model, and a file of data that can be replaced in place by other images, and put back.
type changingData struct {
	plan.Evaluation
	replace, restore func()
}

func newChangingData(t *testing.T) (c changingData) {
	t.Helper()
	dir := t.TempDir()
	network := experiments.Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{8}}, Training: &train.Settings{Epochs: 1}}
	trained, err := trainInto(t.Context(), plan.Training{Network: network, Data: "fashion-mnist-sample", Limit: 20}, dir)
	testkit.OK(t, err)
	c.Sources, c.Attacks, c.Data = [][]string{{trained.Model}}, []attacks.Settings{{}}, filepath.Join(dir, "data.npz")
	writer := func(eps float64) func() {
		e := plan.Evaluation{Sources: c.Sources, Selection: inputs.Selection{Data: "fashion-mnist-sample", Limit: 100}}
		e.Save.Path = filepath.Join(dir, "saved.npz")
		e.Attacks = []attacks.Settings{{Name: "fgm", Eps: &attacks.Size{Value: eps}}}
		_, err := Compute(t.Context(), torch.CPU, e)
		testkit.OK(t, err)
		content, err := os.ReadFile(e.Save.Path)
		testkit.OK(t, err)
		return func() { testkit.OK(t, os.WriteFile(c.Data, content, 0o666)) }
	}
	c.replace, c.restore = writer(5), writer(0)
	c.restore()
	return c
}

func TestNoResultIsStoredOfDataThatChangedDuringTheRun(t *testing.T) {
	c, dir := newChangingData(t), t.TempDir()
	c.Targets, c.Attacks = c.Sources[0], []attacks.Settings{{Name: "fgm", Eps: &attacks.Size{Value: 1}}}
	want, err := Compute(t.Context(), torch.CPU, c.Evaluation)
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), c.Evaluation, dir, "")
	testkit.OK(t, err)
	err = planned.Execute(progress.To(t.Context(), onLine{"[1/", c.replace}), torch.CPU)
	if !fault.Is(err) || !strings.Contains(err.Error(), "data.npz changed while advgap was using it") {
		t.Fatalf("got %v", err)
	}
	c.restore()
	testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
	got, err := Read(planned)
	testkit.OK(t, err)
	if row := got.Substitutes[0].Evaluated; canon.JSON([]any{row.Score, row.Targets}) != canon.JSON([]any{want.Substitutes[0].Evaluated.Score, want.Substitutes[0].Evaluated.Targets}) {
		t.Errorf("got %s, want %s", canon.JSON(row), canon.JSON(want.Substitutes[0].Evaluated))
	}
}

func TestDataThatWasChangedAndPutBackIsNoticed(t *testing.T) {
	c := newChangingData(t)
	_, err := Compute(progress.To(t.Context(), onLine{"names no splits", func() { c.replace(); c.restore() }}), torch.CPU, c.Evaluation)
	if err == nil || !strings.Contains(err.Error(), "changed while advgap was using it") {
		t.Errorf("got %v", err)
	}
}

func TestTrainingKeepsNoEpochOfChangedData(t *testing.T) {
	c := newChangingData(t)
	network := experiments.Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{8}}, Training: &train.Settings{Epochs: 4}}
	losses := func(ctx context.Context, dir string) ([]float64, error) {
		trained, err := trainInto(ctx, plan.Training{Network: network, Data: c.Data, Precision: jobs.FP32}, dir)
		if err != nil {
			return nil, err
		}
		return []float64{trained.History[2].Loss, trained.History[3].Loss}, nil
	}
	want, err := losses(t.Context(), t.TempDir())
	testkit.OK(t, err)
	dir := t.TempDir()
	if _, err := losses(progress.To(t.Context(), onLine{"names no splits", c.replace}), dir); err == nil {
		t.Fatal("it trained on the changed data")
	}
	c.restore()
	if got, err := losses(t.Context(), dir); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
