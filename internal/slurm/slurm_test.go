package slurm

import (
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
)

// The tests on a real Slurm go through the program, and are in cmd/advgap.

func TestEachJobIsPlacedOnceAfterWhatItNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var jobs []run.JobStatus
		tasks := map[string]string{}
		for i := range rapid.IntRange(1, 20).Draw(t, "jobs") {
			j := run.JobStatus{ID: strconv.Itoa(i)}
			j.State = rapid.SampledFrom([]run.State{run.Waiting, run.Failed, run.Done}).Draw(t, "state")
			for _, earlier := range jobs {
				if rapid.Bool().Draw(t, "needs") {
					j.Needs = append(j.Needs, earlier.ID)
				}
			}
			if jobs = append(jobs, j); rapid.Bool().Draw(t, "queued") {
				tasks[j.ID] = "1_" + j.ID
			}
		}
		levels, awaited := split(jobs, tasks)
		placed := map[string][]int{}
		for i, level := range levels {
			for _, j := range level {
				placed[j.ID] = append(placed[j.ID], i)
			}
		}
		for _, j := range jobs {
			places, want := len(placed[j.ID]), 1
			if awaited[j.ID] != "" {
				places++
			}
			if j.State == run.Done {
				want = 0
			}
			early := func(need string) bool {
				return placed[j.ID] != nil && placed[need] != nil && placed[j.ID][0] <= placed[need][0]
			}
			if places != want || tasks[j.ID] != "" && placed[j.ID] != nil || slices.ContainsFunc(j.Needs, early) {
				t.Fatalf("job %s is misplaced: levels %v, awaited %v", j.ID, placed, awaited)
			}
		}
	})
}

func TestATaskGetsItsJobAndItsFolderAsText(t *testing.T) {
	dir := "/it's a \"run\" $(false) `false` \\ *\n;"
	s := submitter{Slurm: experiments.Slurm{GPUs: "a100:1"}, program: "/bin/echo", dir: dir}
	b := s.batch([]string{"train-a", "train-b", "train-c"})
	shell := exec.Command("sh", "-c", b.Script)
	shell.Env = []string{"SLURM_ARRAY_TASK_ID=1"}
	out, err := shell.Output()
	testkit.OK(t, err)
	if want := "task --device cuda " + dir + " train-b\n"; string(out) != want {
		t.Errorf("got %q, want %q", out, want)
	}
	if !slices.Contains(b.Options, "--gres=gpu:a100:1") {
		t.Errorf("no GPU in %s", strings.Join(b.Options, " "))
	}
}

func TestWithoutSlurmNothingIsWritten(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	study, err := experiments.LoadStudy("demo")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	_, err = Submit(t.Context(), planned, "advgap")
	testkit.Refused(t, err, "scontrol is not on the PATH", "`executor` local")
	_, err = run.Open(planned.Dir)
	testkit.Refused(t, err, "not a run folder")
}
