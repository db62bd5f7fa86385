package report

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/testkit"
)

func transferFindings(c comparison) string { return strings.Join(c.findings(c.differences()), "\n") }

func TestAnAttackLeadsOnlyByATest(t *testing.T) {
	c := compared()
	contains(t, transferFindings(c), "bsr has a mean rate on other models of 35.0% [",
		"do not show it to differ from mi (5.0 [")

	// The rates' own intervals overlap, but bsr fools b on 8 more images and c on 3 more, and loses none.
	c.Substitutes[1].Transfers[1], c.Substitutes[1].Transfers[2] = fooledOnFirst(18, false), fooledOnFirst(23, false)
	contains(t, transferFindings(c), "clearly above mi (11.0 [5.1, 16.9] points")
	all := c.differences()
	testkit.Near(t, "b's p, doubled as the least of two", all[0].P, 2*2.0/(1<<8), 1e-12)
	testkit.Near(t, "c's p", all[1].P, 2.0/(1<<3), 1e-12)
	contains(t, shown(condensed(differenceTable(all))),
		"b | 16.0 [3.9, 28.1] | 0.016", "mean of 2 | 11.0 [5.1, 16.9] | <0.001")
}

func TestRowsWithOtherImagesAreNotPaired(t *testing.T) {
	c := compared()
	c.Substitutes[1].Transfers[1], c.Substitutes[1].CleanImages = fooledOnFirst(25, false), "others"
	if slices.ContainsFunc(c.differences(), func(d Difference) bool { return d.Test != unpaired || d.P < 0.05 }) {
		t.Errorf("got %+v", c.differences())
	}
	contains(t, transferFindings(c), "unpaired as their images differ")
	contains(t, shown(c.rateTable()), "do not all have the same images")
}

func TestSourcesAreComparedOnTheTargetsThatNeitherAttacked(t *testing.T) {
	c := compared()
	other := c.Substitutes[1]
	other.Arch, other.Evaluated.Attack.Name = "b", "mi"
	other.Transfers = []*transfer{fooledOnFirst(45, false), fooledOnFirst(50, true), fooledOnFirst(30, false)}
	all := Differences(c.Results)
	if len(all) != 1 || all[0].Row != "mi from b" ||
		!slices.Equal(all[0].Targets, []string{"c"}) || all[0].Test != "mcnemar" {
		t.Fatalf("got %+v", all)
	}
	testkit.Near(t, "p", all[0].P, 2.0/(1<<10), 1e-12)
}

// Five attacks are equally strong, so the leader is ahead only by chance.
func TestChoosingTheLeaderDoesNotInflateFalsePositives(t *testing.T) {
	const trials, images = 1000, 100
	random, c := rand.New(rand.NewPCG(3, 4)), compared()
	c.Substitutes = lists.Each([]string{"mi", "ni", "di", "ti", "si"}, func(name string) *substitute {
		row := compared().Substitutes[0]
		row.Evaluated.Attack.Name = name
		return row
	})
	c, falsePositives := newComparison(c.Results), map[bool]int{}
	for range trials {
		for _, row := range c.Substitutes {
			luck := lists.Each(make([]int, images), func(int) float64 { return random.Float64() })
			for _, target := range row.Transfers {
				target.Attempts, target.Rate.Count, target.Rate.Of = make([]results.Attempt, images), 0, images
				for i := range images {
					fooled := luck[i]+random.Float64()/2 < float64(i)/images
					target.Attempts[i] = results.Attempt{Counted: true, Succeeded: fooled}
					target.Rate.Count += orZero(1, target.Attempts[i].Succeeded)
				}
			}
		}
		for _, family := range lists.GroupBy(c.differences(), isOverall) {
			falsePositives[family[0].Overall] += orZero(1,
				slices.ContainsFunc(family, func(d Difference) bool { return d.P < 0.05 }))
		}
	}
	if t.Log(falsePositives); max(falsePositives[true], falsePositives[false]) > 0.06*trials {
		t.Errorf("false positives in %d trials, by family: %v", trials, falsePositives)
	}
}
