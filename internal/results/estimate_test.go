package results

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestEstimatedDiskIsWhatARunLeaves(t *testing.T) {
	done, _ := runMLPStudy(t, "beta=[inf, 1]", "bounds=true")
	if costs, err := done.Estimate(t.Context(), torch.CPU); err != nil || len(costs) > 0 {
		t.Errorf("a finished run costs %v, with error %v", costs, err)
	}
	fresh, err := run.New(t.Context(), plan.Study{Study: done.Plan.Study}, filepath.Join(t.TempDir(), "unmade"), "")
	testkit.OK(t, err)
	costs, err := fresh.Estimate(t.Context(), torch.CPU)
	testkit.OK(t, err)
	if _, err := os.Stat(fresh.Dir); err == nil {
		t.Error("estimating wrote the run folder")
	}
	for _, job := range done.Status() {
		entries, err := os.ReadDir(job.Dir)
		testkit.OK(t, err)
		size := 0.0
		for _, entry := range entries {
			info, err := entry.Info()
			testkit.OK(t, err)
			size += float64(info.Size())
		}
		testkit.Near(t, job.Label, float64(costs[job.ID].Bytes), size, 0.05*size+8000)
		if !(costs[job.ID].Seconds > 0) {
			t.Errorf("%s takes %g s", job.Label, costs[job.ID].Seconds)
		}
	}
}

func TestTheWholeTestSetIsReportedOn(t *testing.T) {
	_, stored := runMLPStudy(t, "images={train: 50, whole_test: true}", "beta=inf", "early_stop=false", "training.epochs=1")
	_, shared := runMLPStudy(t, "images={train: 50}", "beta=inf", "early_stop=false", "training.epochs=1")
	sub := stored.Substitutes[0]
	testkit.Near(t, "70% of the test set", float64(shared.Substitutes[0].TestAccuracy.Of), 0.7*float64(sub.TestAccuracy.Of), 0.5)
	testkit.Near(t, "the last validation accuracy", *sub.Training.History[0].ValidationAccuracy, *sub.TestAccuracy.Value(), 0)
	_, err := experiments.LoadStudy("demo", "images.whole_test=true")
	testkit.Refused(t, err, "would choose on the reporting images")
}
