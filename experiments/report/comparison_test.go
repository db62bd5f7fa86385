package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/testkit"
)

// compared has two attacks on the source a, whose first target is a itself. Each target classifies 50 images correctly when clean.
func compared() comparison {
	c := &results.Results{Comparison: &plan.Comparison{Data: "set", Targets: []string{"a", "b", "c"}}}
	for name, fooled := range map[int][]int{0: {50, 10, 20}, 1: {40, 15, 20}} {
		var transfers []*transfer
		out := &results.Evaluated{N: 80, Gradients: new(10), Attack: attacks.Settings{Name: []string{"mi", "bsr"}[name], Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}}
		for i, n := range fooled {
			transfers = append(transfers, &transfer{Target: &results.Target{}, Rate: eval.Rate{Count: n, Of: 50}, WhiteBox: i == 0})
		}
		c.Substitutes = append(c.Substitutes, &substitute{Condition: plan.Condition{Arch: "a"}, Transfers: transfers, Evaluated: out})
	}
	return newComparison(c)
}

func TestTheTableThatPapersPrint(t *testing.T) {
	var text bytes.Buffer
	testkit.OK(t, condensed(compared().rateTable()).Markdown(&text))
	for _, want := range []string{
		"| Attack | a | b | c | Black-box mean |",
		`| mi | 100.0\* | 20.0 | 40.0 | 30.0 |`,
		`| bsr | 80.0\* | **30.0** | 40.0 | **35.0** |`,
		"Data: set. Images: 80. Source: a. Budget: L∞ 0.1. Gradients: 10.",
	} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("%s is not in\n%s", want, &text)
		}
	}
}

func TestATargetedAttackIsJudgedByItsHits(t *testing.T) {
	c := compared()
	for _, row := range c.Substitutes {
		row.Evaluated.Hits = &eval.Rate{}
		for i := range row.Transfers {
			row.Transfers[i].Hits = &eval.Rate{Count: 8 * i, Of: 80}
		}
	}
	if got := c.rateTable(); !strings.HasPrefix(got.Title, "Targeted") || got.Records()[0]["black_box_mean"].(float64) < 0.149 || got.Records()[0]["rate_b"] != 0.1 {
		t.Errorf("got %s: %v", got.Title, got.Records())
	}
}

// Wilson's intervals are 11.2 to 33.0 for 10 of 50, and 27.6 to 53.8 for 20 of 50.
func TestAMeanRateHasAnInterval(t *testing.T) {
	c := compared()
	contains(t, shown(c.intervalTable()), "| 20.0 [11.2, 33.0] | 40.0 [27.6, 53.8] | 30.0 [19.4, 43.4]")
	c.Substitutes[0].Evaluated.Eps = new(0.1)
	if p := seriesOf("", c.Substitutes, meanSuccess).Points[0]; p.Low >= p.Y || p.High <= p.Y {
		t.Errorf("the figure's point is %v", p)
	}
}

func TestAnAttackLeadsOnlyByATest(t *testing.T) {
	c := compared()
	contains(t, strings.Join(c.findings(), "\n"), "bsr has a mean rate on other models of 35.0% [", "do not show it to be above any other")
	for _, row := range c.Substitutes {
		if row.Evaluated.Attack.Name == "bsr" {
			row.Transfers[1].Rate.Count, row.Transfers[2].Rate.Count = 45, 45
		}
	}
	contains(t, strings.Join(c.findings(), "\n"), "clearly above mi")
}

func TestATablesWorkIsLinearInItsCells(t *testing.T) {
	allocations := func(sources, attackCount int) float64 {
		c := &results.Results{Comparison: &plan.Comparison{}}
		for i := range sources {
			c.Comparison.Targets = append(c.Comparison.Targets, fmt.Sprint("m", i))
		}
		for i := range sources * attackCount {
			var transfers []*transfer
			out := &results.Evaluated{N: 80, Attack: attacks.Settings{Name: fmt.Sprint("a", i/sources), Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}}
			for j := range sources {
				transfers = append(transfers, &transfer{Target: &results.Target{}, Rate: eval.Rate{Count: (i + j) % 50, Of: 50}, WhiteBox: j == i%sources})
			}
			c.Substitutes = append(c.Substitutes, &substitute{Condition: plan.Condition{Arch: c.Comparison.Targets[i%sources]}, Transfers: transfers, Evaluated: out})
		}
		return testing.AllocsPerRun(1, func() {
			PrintComparison(io.Discard, c)
			shown, out := newComparison(c), &folder{files: map[string][]byte{}}
			out.table("rates", shown.rateTable())
			out.table("intervals", shown.intervalTable())
			out.table("targets", shown.targetTable())
			shown.findings()
		})
	}
	if small, large := allocations(4, 10), allocations(4, 40); large > 4.5*small {
		t.Errorf("four times the attacks take %.1f times the work", large/small)
	}
	if small, large := allocations(15, 1), allocations(30, 1); large > 4.5*small {
		t.Errorf("four times the cells take %.1f times the work", large/small)
	}
}
