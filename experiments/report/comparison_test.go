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

// fooledOnFirst is a target that classifies the first 50 of 80 clean images correctly, and is fooled on the first n.
func fooledOnFirst(n int, whiteBox bool) *transfer {
	t := &transfer{Target: &results.Target{}, Rate: eval.Rate{Count: n, Of: 50}, WhiteBox: whiteBox}
	t.Attempts = make([]results.Attempt, 80)
	for i := range t.Attempts {
		t.Attempts[i] = results.Attempt{Counted: i < 50, Succeeded: i < n || i >= 50}
	}
	return t
}

// compared has two attacks on the source a, whose first target is a itself. Each target classifies 50 images correctly when clean.
func compared() comparison {
	c := &results.Results{Comparison: &plan.Comparison{Data: "set", Targets: []string{"a", "b", "c"}}}
	for name, fooled := range [][]int{{50, 10, 20}, {40, 15, 20}} {
		var transfers []*transfer
		out := &results.Evaluated{N: 80, Gradients: new(10), Attack: attacks.Settings{Name: []string{"mi", "bsr"}[name], Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}}
		for i, n := range fooled {
			transfers = append(transfers, fooledOnFirst(n, i == 0))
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
				transfers = append(transfers, fooledOnFirst((i+j)%50, j == i%sources))
			}
			c.Substitutes = append(c.Substitutes, &substitute{Condition: plan.Condition{Arch: c.Comparison.Targets[i%sources]}, Transfers: transfers, Evaluated: out})
		}
		return testing.AllocsPerRun(1, func() {
			PrintComparison(io.Discard, c)
			shown, out := newComparison(c), &folder{files: map[string][]byte{}}
			out.table("rates", shown.rateTable())
			out.table("intervals", shown.intervalTable())
			out.table("targets", shown.targetTable())
			shown.findings(shown.differences())
		})
	}
	if small, large := allocations(4, 10), allocations(4, 40); large > 4.5*small {
		t.Errorf("four times the attacks take %.1f times the work", large/small)
	}
	if small, large := allocations(15, 1), allocations(30, 1); large > 4.5*small {
		t.Errorf("four times the cells take %.1f times the work", large/small)
	}
}
