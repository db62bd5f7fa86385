package cli

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
)

// BenchmarkPlanAndStatus plans 2,001 jobs, checks and writes the plan, and shows its status.
func BenchmarkPlanAndStatus(b *testing.B) {
	var seeds []string
	for seed := range 87 {
		seeds = append(seeds, strconv.Itoa(seed))
	}
	for b.Loop() {
		study, err := experiments.LoadStudy("demo", "beta=[inf, 1, 2]", "seeds=["+strings.Join(seeds, ",")+"]")
		testkit.OK(b, err)
		planned, err := run.New(b.Context(), plan.Study{Study: study}, b.TempDir(), "")
		testkit.OK(b, err)
		testkit.OK(b, planned.Prepare(b.Context()))
		app := newApp()
		app.Writer = io.Discard
		testkit.OK(b, app.Run([]string{"advgap", "status", planned.Dir}))
		b.ReportMetric(float64(len(planned.Status())), "jobs")
	}
}
