package experiments

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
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
	Evaluation
	replace, restore func()
}

func newChangingData(t *testing.T) (c changingData) {
	t.Helper()
	dir := t.TempDir()
	network := Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{8}}, Training: &train.Settings{Epochs: 1}}
	trained, err := Training{Network: network, Data: "fashion-mnist-sample", Limit: 20}.Run(t.Context(), torch.CPU, dir)
	testkit.OK(t, err)
	c.Model, c.Data = trained.Model, filepath.Join(dir, "data.npz")
	writer := func(eps float64) func() {
		e := Evaluation{Model: c.Model, Selection: Selection{Data: "fashion-mnist-sample", Limit: 100}, Save: filepath.Join(dir, "saved.npz")}
		e.Attack = attacks.Settings{Name: "fgm", Eps: &attacks.Size{Value: eps}}
		_, err := e.Run(t.Context(), torch.CPU)
		testkit.OK(t, err)
		content, err := os.ReadFile(e.Save)
		testkit.OK(t, err)
		return func() { testkit.OK(t, os.WriteFile(c.Data, content, 0o666)) }
	}
	c.replace, c.restore = writer(5), writer(0)
	c.restore()
	return c
}

func TestNoResultIsStoredOfDataThatChangedDuringTheRun(t *testing.T) {
	c, dir := newChangingData(t), t.TempDir()
	sources, all := [][]string{{c.Model}}, []attacks.Settings{{Name: "fgm", Eps: &attacks.Size{Value: 1}}}
	want, err := c.Compare(t.Context(), torch.CPU, sources, all)
	testkit.OK(t, err)
	run, err := c.NewRun(sources, all, dir)
	testkit.OK(t, err)
	err = run.Execute(progress.To(t.Context(), onLine{"[1/", c.replace}), torch.CPU)
	if !fault.Is(err) || !strings.Contains(err.Error(), "data.npz changed while advgap was using it") {
		t.Fatalf("got %v", err)
	}
	c.restore()
	testkit.OK(t, run.Execute(t.Context(), torch.CPU))
	got, err := run.Results()
	testkit.OK(t, err)
	if row := got.Comparison.Rows[0]; canonical([]any{row.Score, row.Targets}) != canonical([]any{want.Rows[0].Score, want.Rows[0].Targets}) {
		t.Errorf("got %s, want %s", canonical(row), canonical(want.Rows[0]))
	}
}

func TestDataThatWasChangedAndPutBackIsNoticed(t *testing.T) {
	c := newChangingData(t)
	_, err := c.Run(progress.To(t.Context(), onLine{"names no splits", func() { c.replace(); c.restore() }}), torch.CPU)
	if err == nil || !strings.Contains(err.Error(), "changed while advgap was using it") {
		t.Errorf("got %v", err)
	}
}

func TestTrainingKeepsNoEpochOfChangedData(t *testing.T) {
	c := newChangingData(t)
	network := Network{Spec: models.Spec{Arch: "mlp", Hidden: []int{8}}, Training: &train.Settings{Epochs: 4}}
	losses := func(ctx context.Context, dir string) ([]float64, error) {
		trained, err := Training{Network: network, Data: c.Data, Precision: FP32}.Run(ctx, torch.CPU, dir)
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
