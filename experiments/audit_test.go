package experiments

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func trainingOf(t *testing.T, run *Run) (dir string) {
	t.Helper()
	i := slices.IndexFunc(run.plan.Jobs, func(j *job) bool { return j.Settings.Train != nil && !j.Settings.Train.Attack.IsNone() })
	return run.store().Dir(run.plan.Jobs[i].ID)
}

func TestWhatWasMeasuredOnOtherWeightsIsDoneAgain(t *testing.T) {
	run, before := runMLPStudy(t, "beta=inf", "early_stop=false")
	// Another processor would train other weights. Here the job is done again, and leaves the initial ones.
	dir := trainingOf(t, run)
	out, err := engine.Read[result](filepath.Join(dir, engine.ResultFile))
	testkit.OK(t, cmp.Or(err, os.Remove(filepath.Join(dir, engine.ResultFile))))
	testkit.OK(t, run.store().Do(t.Context(), forEngine(run.pending()[0])[0], "", func(context.Context, string) (engine.Result, error) {
		initial, err := os.ReadFile(filepath.Join(dir, initialFile))
		return out, cmp.Or(err, os.WriteFile(filepath.Join(dir, modelFile), initial, 0o666))
	}))

	stale, err := run.Results()
	testkit.OK(t, err)
	if sub := stale.Substitutes[0]; sub.TestAccuracy.Of != 0 || sub.Transfers[0].Rate.Of != 0 || len(run.pending()) != 3 {
		t.Fatalf("%+v is still reported, and %d jobs wait", sub, len(run.pending()))
	}
	testkit.OK(t, run.Execute(t.Context(), torch.CPU))
	after, err := run.Results()
	testkit.OK(t, err)
	if now, was := after.Substitutes[0].TestAccuracy, before.Substitutes[0].TestAccuracy; now.Of != was.Of || now.Count >= was.Count {
		t.Errorf("the untrained network gets %v, and the trained one %v", now, was)
	}
}

func TestADamagedJobIsDoneAgain(t *testing.T) {
	run, before := runMLPStudy(t, "beta=inf", "early_stop=false")
	for _, name := range []string{engine.ResultFile, modelFile} {
		testkit.OK(t, os.Truncate(filepath.Join(trainingOf(t, run), name), 100))
		if !slices.ContainsFunc(run.Status(), func(j JobStatus) bool { return j.Dir == trainingOf(t, run) && j.State == Waiting }) {
			t.Fatalf("with half a %s the job is not waiting", name)
		}
		testkit.OK(t, run.Execute(t.Context(), torch.CPU))
		after, err := run.Results()
		testkit.OK(t, err)
		if len(run.pending()) > 0 || after.Substitutes[0].Transfers[0].Rate != before.Substitutes[0].Transfers[0].Rate {
			t.Errorf("after half a %s: %+v", name, after.Substitutes[0])
		}
	}
}

func TestEachSeedChoosesItsOwnBeta(t *testing.T) {
	var all []*Substitute
	for seed, fooled := range [][]int{{9, 1}, {2, 3}} {
		for i, count := range fooled {
			all = append(all, &Substitute{Variant: Variant{Beta: Beta(i + 1), Seed: seed}, Transfers: []*Transfer{{validation: eval.Rate{Count: count, Of: 10}}}})
		}
	}
	if chooseBeta(all); !all[0].Chosen || all[1].Chosen || all[2].Chosen || !all[3].Chosen {
		t.Errorf("got %+v, %+v, %+v and %+v", all[0], all[1], all[2], all[3])
	}
}

func TestJobLabelsDiffer(t *testing.T) {
	study, err := LoadStudy("demo", "attacks=[{name: pgd, eps: 1}, {name: pgd, eps: 2}, {name: pgd, eps: 2, steps: 3}]", "eval_attacks=[{name: fgm, eps: 1}, {name: fgm, eps: 2}]")
	testkit.OK(t, err)
	run, err := NewRun(study, t.TempDir(), "")
	testkit.OK(t, err)
	seen := map[string]bool{}
	for _, j := range run.Status() {
		if seen[j.Label] {
			t.Errorf("two jobs are labelled %s", j.Label)
		}
		seen[j.Label] = true
	}
}
