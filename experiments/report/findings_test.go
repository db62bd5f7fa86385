package report

import (
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/testkit"
)

func findingsOf(stored *results.Results) string {
	return strings.Join(arrange(stored).findings(), "\n")
}

// threeSeeds has a baseline that is correct on 90 training images and fools on 10, and β=1 with about the counts given.
func threeSeeds(t *testing.T, train, fooled, spread int, assignments ...string) *results.Results {
	t.Helper()
	stored := unmeasured(t, "quick", append([]string{"seeds=[0, 1, 2]", "beta=[inf, 1]", "early_stop=false"}, assignments...)...)
	each := len(stored.Substitutes) / 3
	for seed := range 3 {
		measure(stored.Substitutes[each*seed], 90, 20, 10)
		measure(stored.Substitutes[each*seed+1], train+seed-1, 20, fooled+spread*(seed-1))
	}
	return stored
}

func TestOneSeedGivesNoVerdict(t *testing.T) {
	stored := unmeasured(t, "demo")
	measure(stored.Substitutes[0], 90, 20, 10)
	measure(stored.Substitutes[3], 40, 20, 30)
	findings := findingsOf(stored)
	contains(t, findings, "There is one seed, so these findings describe the networks", "Holm's method for 6 comparisons",
		"With early stopping, Gen. Err. of this network is 20.0% against the baseline's 70.0%",
		"30.0% against the baseline's 10.0% on vgg (p < 0.001 over images)")
	lacks(t, findings, "Wang", "rises", "falls", "β=2", "Kendall")
	// The test accuracy's interval is Wilson's for 20 of 100.
	contains(t, shown(arrange(stored).transferTable()), "70.0% [61.1, 76.7]")
}

func TestTheVerdictFollowsTheSeeds(t *testing.T) {
	for _, c := range []struct {
		train, fooled, spread int
		want                  string
	}{
		{40, 30, 1, "higher in 2 of 2 comparisons at p < 0.05, which agrees with Wang"},
		{40, 13, 5, "not clearly changed in 2 of 2 comparisons at p < 0.05, which neither supports nor contradicts"},
		{40, 1, 1, "lower in 2 of 2 comparisons at p < 0.05, which contradicts Wang"},
		{95, 30, 1, "does not test"},
		{89, 30, 1, "No regulariser clearly lowers Gen. Err."},
	} {
		findings := findingsOf(threeSeeds(t, c.train, c.fooled, c.spread))
		contains(t, findings, c.want)
		lacks(t, findings, "one seed")
	}
}

// The changes 2, 3 and 4 give t² = 27 at two degrees of freedom, so p = 1 − √(27/29) = 0.035.
func TestTheVerdictCountsAdjustedTests(t *testing.T) {
	contains(t, findingsOf(threeSeeds(t, 40, 13, 1, "targets=vgg16")), "on vgg16 (p = 0.035)", "which agrees")
	stored := threeSeeds(t, 40, 13, 1)
	contains(t, findingsOf(stored), "on vgg (p = 0.070, not significant)", "Holm's method for 2 comparisons", "which neither")
	contains(t, shown(arrange(stored).pairedTable()), "| 0.070\n")
}

func TestTheChosenBetaHasItsOwnTests(t *testing.T) {
	stored := threeSeeds(t, 40, 13, 1, "targets=vgg16", "beta=[inf, 1, 2]")
	for i, sub := range stored.Substitutes {
		sub.Chosen = i%3 == 1
	}
	contains(t, findingsOf(stored), "on vgg16 (p = 0.070, not significant)", "(p = 0.035). Here p is adjusted by Holm's method for 1 comparison.")
}

func TestWhatIsUntestedIsNotCalledUnchanged(t *testing.T) {
	stored := unmeasured(t, "quick", "seeds=[0, 1]", "early_stop=false", "targets=vgg16")
	measure(stored.Substitutes[0], 90, 20, 10)
	measure(stored.Substitutes[1], 80, 20, 60)
	contains(t, findingsOf(stored), "on vgg16 (untested)")
	lacks(t, findingsOf(stored), "not clearly", "p <", "Wang")
}

func TestCorrelationsAreAdjustedTogether(t *testing.T) {
	stored := unmeasured(t, "quick", "beta=[inf, 1, 2, 3]")
	for i, sub := range stored.Substitutes {
		measure(sub, 90-10*i, 20, 10+i)
	}
	contains(t, findingsOf(stored), "-1.00 on vgg (5 substitutes, p = 0.033)") // two targets, each with p = 2/5!
}

func TestAFileIsNotThreeSeeds(t *testing.T) {
	for _, file := range []string{"variant", "baseline"} {
		stored := unmeasured(t, "what-transfers", "bounds=false", "targets={arch: mlp}", "variants=[{name: ours, dropout: 0.5}, {name: other, beta: 1}]")
		if file == "variant" {
			stored.Study.Variants[0].Model = "ours.pt2"
		} else {
			stored.Study.Substitutes[0].Model = "baseline.pt2"
		}
		for i, sub := range stored.Substitutes {
			measure(sub, 90-10*(i%3), 20+i/3, [][]int{{10, 30, 19}, {11, 32, 21}, {10, 31, 21}}[i/3][i%3])
		}
		s := arrange(stored)
		rows := records(t, written(t, s.variantTable().CSV))
		if ours := rows[1]; ours["p"] != "" || ours["rate_change_low"] != "" || ours["rate_change"] == "" || (rows[2]["p"] == "") != (file == "baseline") {
			t.Errorf("the %s is a file, and got %v", file, rows)
		}
		own := records(t, written(t, s.transferTable().CSV))[map[string]int{"variant": 1}[file]]
		if own["seeds"] != "1" || own["rate_mlp_low"] != "" || own["gen_err_low"] != "" {
			t.Errorf("the %s is a file, and got %v", file, own)
		}
		findings := findingsOf(stored)
		contains(t, findings, "31.0% against the baseline's 10.3%", "one network from a file")
		lacks(t, findings, "With ours", "higher with ours", "at 95%", "2 comparisons")
	}
}

func TestACollapsedSubstituteLeavesItsCellsEmpty(t *testing.T) {
	stored := threeSeeds(t, 40, 30, 1, "beta=[inf, 1, 2]")
	for seed := range 3 {
		measure(stored.Substitutes[3*seed+2], 11, 11, 1)
		stored.Substitutes[3*seed+2].Collapsed = true
	}
	s := arrange(stored)
	contains(t, shown(s.transferTable()), "β=2 | operator | 0 | – | – | – | – | –\n", "predicts one class")
	contains(t, shown(s.pairedTable()), "β=2 | vgg | 0 | – | – | – | –\n", "for 2 comparisons")
	contains(t, findingsOf(stored), "higher in 2 of 2 comparisons at p < 0.05, which agrees", "alexnet (fgm l2 5%, β=2, seed 1)")
	lacks(t, findingsOf(stored), "With β=2", "Kendall")
	row := records(t, written(t, s.results().CSV))[4]
	for _, key := range []string{"train_acc", "test_acc", "gen_err", "rate", "fooled", "error_all", "rate_change", "rate_change_p"} {
		if row[key] != "" {
			t.Errorf("%s is %q in %v", key, row[key], row)
		}
	}
	if stored.Substitutes[2].TestAccuracy.Of == 0 {
		t.Error("the report changed the results that it was given")
	}

	stored.Substitutes[0].Collapsed = true // The other seeds of the baseline are then no fair sample.
	lacks(t, findingsOf(stored), "With β", "Wang")
	if row := records(t, written(t, arrange(stored).results().CSV))[2]; row["rate"] == "" || row["rate_change"] != "" {
		t.Errorf("against a collapsed baseline, got %v", row)
	}
}

func TestACollapsedTargetHasNoRates(t *testing.T) {
	stored := threeSeeds(t, 40, 30, 1)
	stored.Targets[1].Collapsed = true
	contains(t, findingsOf(stored), "higher in 1 of 1 comparison", "target resnet (seed 0).")
	if rows := records(t, written(t, arrange(stored).results().CSV)); rows[0]["rate"] != "0.1" || rows[1]["rate"] != "" {
		t.Errorf("got %v", rows[:2])
	}
}

func TestMeasuresAreRankedByATest(t *testing.T) {
	stored := unmeasured(t, "what-transfers", "bounds=false", "targets={arch: mlp}")
	for i, sub := range stored.Substitutes {
		seed, place := i/12, i%12
		measure(sub, 90, 20+place, 10+place)
		sub.GradientNorm = new(float64(1 + min(place, 11-place) + place*seed/11)) // It rises and falls again.
	}
	contains(t, findingsOf(stored), "Holm's method for 1 pair, Gen. Err. predicts clearly better than gradient norm.")
	ranks, _ := arrange(stored).ranking()
	testkit.Near(t, "τ", *ranks[0].tau.Value, -1, 1e-12)
}
