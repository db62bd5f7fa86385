package results

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func trainingOf(t *testing.T, planned *run.Run) (dir string) {
	t.Helper()
	i := slices.IndexFunc(planned.Plan.Jobs, func(j *jobs.Job) bool {
		return j.Settings.Kind() == "train" && !j.Settings.Work.(*jobs.Train).Attack.IsNone()
	})
	return planned.Store.Dir(planned.Plan.Jobs[i].ID)
}

func TestWhatWasMeasuredOnOtherWeightsIsDoneAgain(t *testing.T) {
	planned, before := runMLPStudy(t, "beta=inf", "early_stop=false")
	// Another CPU would train other weights. Here the job is done again, and leaves the initial ones.
	dir := trainingOf(t, planned)
	out, err := engine.Read[jobs.Result](filepath.Join(dir, engine.ResultFile))
	testkit.OK(t, cmp.Or(err, os.Remove(filepath.Join(dir, engine.ResultFile))))
	testkit.OK(t, planned.Store.Do(t.Context(), planned.Pending()[0].ForEngine(), "", func(context.Context, string) (engine.Result, error) {
		initial, err := os.ReadFile(filepath.Join(dir, jobs.InitialFile))
		return out, cmp.Or(err, os.WriteFile(filepath.Join(dir, inputs.ModelFile), initial, 0o666))
	}))

	stale, err := Read(planned)
	testkit.OK(t, err)
	if sub := stale.Substitutes[0]; sub.TestAccuracy.Of != 0 || sub.Transfers[0].Rate.Of != 0 || len(planned.Pending()) != 3 {
		t.Fatalf("%+v is still reported, and %d jobs wait", sub, len(planned.Pending()))
	}
	testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
	after, err := Read(planned)
	testkit.OK(t, err)
	if now, was := after.Substitutes[0].TestAccuracy, before.Substitutes[0].TestAccuracy; now.Of != was.Of || now.Count >= was.Count {
		t.Errorf("the untrained network gets %v, and the trained one %v", now, was)
	}
}

func TestADamagedJobIsDoneAgain(t *testing.T) {
	planned, before := runMLPStudy(t, "beta=inf", "early_stop=false")
	for _, name := range []string{engine.ResultFile, inputs.ModelFile} {
		testkit.OK(t, os.Truncate(filepath.Join(trainingOf(t, planned), name), 100))
		if !slices.ContainsFunc(planned.Status(), func(j run.JobStatus) bool { return j.Dir == trainingOf(t, planned) && j.State == run.Waiting }) {
			t.Fatalf("with half a %s the job is not waiting", name)
		}
		testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
		after, err := Read(planned)
		testkit.OK(t, err)
		if len(planned.Pending()) > 0 || after.Substitutes[0].Transfers[0].Rate != before.Substitutes[0].Transfers[0].Rate {
			t.Errorf("after half a %s: %+v", name, after.Substitutes[0])
		}
	}
}

func TestEachSeedChoosesItsOwnBeta(t *testing.T) {
	var all []*Substitute
	for seed, fooled := range [][]int{{9, 1}, {2, 3}} {
		for i, count := range fooled {
			all = append(all, &Substitute{Condition: plan.Condition{Beta: jobs.Beta{Value: float64(i + 1)}, Seed: seed}, Transfers: []*Transfer{{validation: eval.Rate{Count: count, Of: 10}}}})
		}
	}
	if chooseBeta(all); !all[0].Chosen || all[1].Chosen || all[2].Chosen || !all[3].Chosen {
		t.Errorf("got %+v, %+v, %+v and %+v", all[0], all[1], all[2], all[3])
	}
}

func TestJobLabelsDiffer(t *testing.T) {
	study, err := experiments.LoadStudy("demo", "attacks=[{name: pgd, eps: 1}, {name: pgd, eps: 2}, {name: pgd, eps: 2, steps: 3}]", "eval_attacks=[{name: fgm, eps: 1}, {name: fgm, eps: 2}]")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	seen := map[string]bool{}
	for _, j := range planned.Status() {
		if seen[j.Label] {
			t.Errorf("two jobs are labelled %s", j.Label)
		}
		seen[j.Label] = true
	}
}
