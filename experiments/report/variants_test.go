package report

import (
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestVariantsAreNamedAdjustedAndRanked(t *testing.T) {
	stored := unmeasured(t, "what-transfers", "bounds=false", "targets={arch: mlp}",
		"variants=[{name: 'SAM & co', training: {sam: 0.05}}, {name: early stop, beta: 1, clip_kernel: true}, {name: dead, beta: 0.01}]")
	fooled := [][]int{{10, 15, 11, 0}, {14, 18, 12, 0}, {9, 16, 10, 0}}
	for i, sub := range stored.Substitutes {
		n := fooled[i/4][i%4]
		measure(sub, 90, 20+n, n)
		sub.Collapsed, sub.GradientNorm, sub.Curvature = n == 0, new(float64(1+i%4)), new(1.0)
	}
	s := arrange(stored)
	// These are the rows of the test of stats.Blocked, so the collapsed variant is neither pooled nor counted.
	contains(t, shown(s.variantTable()), "baseline", "SAM & co", "5.3 [2.3, 8.3]", "Holm's method for 2 comparisons")
	contains(t, strings.Join(s.findings(), "\n"), "clearly higher with SAM & co, and clearly lower with no variant", "With early stop, Gen. Err.", "is -1.00 for Gen. Err.", "No measure is shown to predict better")
	if norm := s.models[2].norm; norm != "kernel" {
		t.Errorf("the clipped norm is %q", norm)
	}
	// The gradient norms rise with the place in the list, which gives τ = 1/3, −1/3 and 1/3.
	ranks, _ := s.ranking()
	if len(ranks) != 2 {
		t.Fatalf("got %+v", ranks)
	}
	testkit.Near(t, "τ", *ranks[1].tau.Value, 1.0/9, 1e-9)
	testkit.Near(t, "its interval", ranks[1].tau.Interval[0], 1.0/9-4.302653*2/9, 1e-6)
}
