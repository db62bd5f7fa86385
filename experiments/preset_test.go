package experiments_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
)

func presetJobs(t *testing.T, name string) []run.JobStatus {
	t.Helper()
	study, err := experiments.LoadStudy(name)
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	return planned.Status()
}

func trainedBy(t *testing.T, preset string) int {
	t.Helper()
	return len(slices.DeleteFunc(presetJobs(t, preset), func(j run.JobStatus) bool { return !strings.HasPrefix(j.ID, "train") }))
}

func TestWangAndFarniasPresetsShareTheirJobs(t *testing.T) {
	spectral := presetJobs(t, "wang-farnia-spectral")
	for _, job := range presetJobs(t, "wang-farnia-early-stop") {
		shared := slices.ContainsFunc(spectral, func(other run.JobStatus) bool { return other.ID == job.ID })
		if snapshot := strings.Contains(job.Label, "early stop"); shared == snapshot || snapshot && strings.HasPrefix(job.ID, "train") {
			t.Errorf("%s: shared is %t, but only measuring the early-stopped snapshots is new work", job.Label, shared)
		}
	}
}

func TestThePresetsTrainThePapersModels(t *testing.T) {
	for name, want := range map[string]int{
		"wang-farnia-spectral":   3 * (2 + 2*4*6), // data sets × (targets + networks × attacks × β)
		"wang-farnia-early-stop": 3 * (2 + 2*2),
		"xiao-table1":            3 * 2,
	} {
		if got := trainedBy(t, name); got != want {
			t.Errorf("%s trains %d models, want %d", name, got, want)
		}
	}
}
