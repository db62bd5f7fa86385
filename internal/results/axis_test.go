package results

import (
	"fmt"
	"slices"
	"testing"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
)

func init() {
	experiments.RegisterAxis("test_width", func(n *experiments.Network, units int) { n.Hidden[0] = units })
	experiments.RegisterAxis("test_epochs", func(n *experiments.Network, epochs int) { n.Training.Epochs = epochs })
}

func TestARegisteredAxisIsCrossedAndPaired(t *testing.T) {
	_, stored := runMLPStudy(t, "beta=inf", "early_stop=false", "test_width=[4, 8]", "weight_decay=[0, 0.5]")
	subs := stored.Substitutes
	if len(subs) != 4 || subs[3].Baseline != subs[0] || subs[3].Regulariser() != "β=inf, weight decay 0.5, test width 8" {
		t.Fatalf("got %d substitutes, the last %+v", len(subs), subs[len(subs)-1])
	}
	d, err := checkpoint.Describe(subs[3].Model)
	if testkit.OK(t, err); d.Architecture.Params()[0].Shape[0] != 8 {
		t.Errorf("got %v", d.Architecture)
	}
	for assignment, want := range map[string]string{
		"test_width=[4, 4]": "lists 4 twice", "test_width=1.5": "not a whole number", "test_widht=1": `did you mean "test_width"`, "axes={other: 1}": "unknown axis",
	} {
		_, err := experiments.LoadStudy("demo", assignment)
		testkit.Refused(t, err, want)
	}
}

func TestTurningTheBoundsOnTrainsNothingAnew(t *testing.T) {
	planned, _ := runMLPStudy(t, "beta=inf", "early_stop=false", "bounds={convention: kernel}", "images={train: 40, validation: 10, report: 20}")
	for _, convention := range []bounds.Convention{"", bounds.Operator, bounds.Kernel} {
		study := *planned.Plan.Study
		if study.Bounds = nil; convention != "" {
			study.Bounds = &experiments.StudyBounds{Settings: bounds.Settings{Convention: convention}}
		}
		again, err := run.New(t.Context(), plan.Study{Study: &study}, planned.Dir, "")
		testkit.OK(t, err)
		if pending := again.Pending(); slices.ContainsFunc(pending, func(j *jobs.Job) bool { return j.Settings.Kind() != "bound" }) {
			t.Errorf("in the convention %q, %v waits", convention, pending[0].Label)
		}
		stored, err := Read(again)
		testkit.OK(t, err)
		if _, curve := stored.Substitutes[0].Training.History[0].Measures[jobs.PhiMeasure]; convention != "" && curve != (convention == bounds.Kernel) {
			t.Errorf("in the convention %q, whether Φ has a curve is %v", convention, curve)
		}
	}
}

func TestDefaultsFollowAnAxis(t *testing.T) {
	study, err := experiments.LoadStudy("demo", "beta=inf", "early_stop=false", "substitutes={arch: mlp, hidden: 2}",
		"training={schedule: step}", "test_epochs=[4, 8]", "test_width=[3, 5]")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	var got []string
	for _, j := range planned.Pending() {
		if job, _ := j.Settings.Work.(*jobs.Train); job != nil && job.Recipe.Schedule == "step" {
			got = append(got, fmt.Sprint(job.Recipe.Milestones, job.Spec.Hidden))
		}
	}
	if slices.Sort(got); !slices.Equal(got, []string{"[2 3] [3]", "[2 3] [5]", "[4 6] [3]", "[4 6] [5]"}) {
		t.Errorf("got %q", got)
	}
}
