package report

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

const smallStudy = `data: fashion-mnist-sample
seeds: [0, 1, 2]
images: {train: 200, validation: 20, report: 100}
precision: fp32
attacks: {name: fgm, norm: l2, eps: 10%}
`

const smallRecipe = "{epochs: 2, lr: 0.01, batch_size: 32}"

func planIn(t *testing.T, dir, keys string) (*run.Run, error) {
	t.Helper()
	path := filepath.Join(dir, "study.yaml")
	testkit.OK(t, os.WriteFile(path, []byte(smallStudy+keys), 0o666))
	study, err := experiments.LoadStudy(path)
	testkit.OK(t, err)
	return run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
}

func runIn(t *testing.T, dir, keys string) (*run.Run, *study) {
	t.Helper()
	planned, err := planIn(t, dir, keys)
	testkit.OK(t, err)
	testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
	_, err = Write(planned.Dir)
	testkit.OK(t, err)
	stored, err := results.Read(planned)
	testkit.OK(t, err)
	return planned, arrange(stored)
}

func ratesOf(m *model) []float64 {
	return lists.Each(m.seeds, func(sub *substitute) float64 { return *sub.Transfers[0].Rate.Value() })
}

// The files are those of a first study, so a second that names them must repeat its numbers.
func TestEachSeedsFileIsPairedWithTheBaseline(t *testing.T) {
	const rest = "training: " + smallRecipe + "\ntargets: {arch: mlp, hidden: 8}\ntarget_training: " + smallRecipe + "\n"
	dir := t.TempDir()
	_, first := runIn(t, dir, "substitutes: {arch: mlp, hidden: 24}\n"+rest)
	copyTo := func(seed int, from *substitute) {
		path := filepath.Join(dir, fmt.Sprintf("run%d.safetensors", seed))
		testkit.OK(t, os.WriteFile(path, []byte(read(t, from.Model)), 0o666))
	}
	keys := "substitutes:\n- {arch: mlp, hidden: 12}\n- name: ours\n  model: run{seed}.safetensors\n" +
		"beta: [1, inf]\n" + rest
	copyTo(0, first.Substitutes[0])
	copyTo(1, first.Substitutes[1])
	_, err := planIn(t, dir, keys)
	testkit.Refused(t, err, "ours for seed 2")
	copyTo(2, first.Substitutes[0])
	_, err = planIn(t, dir, keys)
	testkit.Refused(t, err, "have the same content")
	copyTo(2, first.Substitutes[2])

	planned, s := runIn(t, dir, keys)
	if len(s.models) != 3 || s.models[2].baseline != s.models[1] {
		t.Fatalf("got %v", s.models)
	}
	ours := s.models[2]
	if !slices.Equal(ratesOf(ours), ratesOf(first.models[0])) || ours.trials[0].rate().Interval == nil {
		t.Errorf("the rates are %v, and were %v", ratesOf(ours), ratesOf(first.models[0]))
	}
	differences := ratesOf(ours)
	for i, rate := range ratesOf(ours.baseline) {
		differences[i] -= rate
	}
	// Student's t at 2 degrees has a closed form, and the study has two tests.
	mean, sd := stat.MeanStdDev(differences, nil)
	change, quantile := ours.trials[0].rateChange().by, 0.975*math.Sqrt(2/(1-0.975*0.975))
	testkit.Near(t, "the change", *change.Value, mean, 1e-9)
	testkit.Near(t, "its interval", change.Interval[1], mean+quantile*sd/math.Sqrt(3), 1e-6)
	contains(t, strings.Join(s.findings(), "\n"), "With ours, Gen. Err.")
	lacks(t, read(t, planned.Dir, pageFile), "one network from a file", "has no interval and no p")
	if row := records(t, read(t, planned.Dir, "results.csv"))[2]; row["arch"] != "ours" || row["rate_change_p"] == "" {
		t.Errorf("got %v", row)
	}
}

const trainers = `import torch

def fit(x, y, seed, hidden=16):
    torch.manual_seed(seed)
    net = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Linear(x[0].numel(), hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, 10))
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()
    return net

def wide(x, y, seed):
    return fit(x, y, seed, 32)

def narrow(x, y, seed):
    return fit(x, y, seed, 8)
`

func TestPythonTrainsTheBaselineItsRivalsAndTheTarget(t *testing.T) {
	python := os.Getenv("ADVGAP_TEST_PYTHON")
	if python == "" {
		t.Skip("ADVGAP_TEST_PYTHON is unset")
	}
	t.Setenv("ADVGAP_PYTHON", python)
	dir := t.TempDir()
	testkit.OK(t, os.WriteFile(filepath.Join(dir, "ours.py"), []byte(trainers), 0o666))
	const keys = `substitutes: [{train: ours.py:fit}, {train: ours.py:wide}]
variants: {name: less, train: ours.py:narrow}
targets: {train: ours.py:narrow}
`
	planned, err := planIn(t, dir, keys)
	testkit.OK(t, err)
	trains := func(model inputs.ModelRef, part inputs.Part, seed int) bool {
		i := slices.IndexFunc(planned.Plan.Jobs, func(j *jobs.Job) bool { return j.ID == model.Job })
		job := planned.Plan.Jobs[i].Settings.Work.(*jobs.PythonTrain)
		return job.Images.Part == part && job.Images.Seed == seed && job.Seed == seed
	}
	for i, sub := range planned.Plan.Substitutes {
		if !trains(sub.Model, inputs.SubstitutePart, i/3) ||
			!trains(planned.Plan.Targets[i/3].Model, inputs.TargetPart, i/3) {
			t.Errorf("%v or its target is trained on other images", sub.Condition)
		}
		if i%3 > 0 && *sub.Baseline != i-i%3 {
			t.Errorf("%v has the baseline %d", sub.Condition, *sub.Baseline)
		}
	}

	stored, err := results.Read(planned)
	testkit.OK(t, err)
	// These are the rows of the test of stats.Blocked.
	for i, sub := range stored.Substitutes {
		measure(sub, 90, 50+i, [][]int{{10, 11, 15}, {14, 12, 18}, {9, 10, 16}}[i/3][i%3])
	}
	contains(t, shown(arrange(stored).variantTable()), "baseline", "less", "wide", "5.3 [2.3, 8.3]")
}
