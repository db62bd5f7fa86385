package report

import (
	"bytes"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/testkit"
)

// compared has two attacks on the source a, whose first target is a itself. Each target gets 50 images right when clean.
func compared() comparison {
	c := &experiments.Comparison{Data: "set", Targets: []string{"a", "b", "c"}}
	for name, fooled := range map[int][]int{0: {50, 10, 20}, 1: {40, 15, 20}} {
		out := &experiments.Evaluated{N: 80, Gradients: new(10), Attack: attacks.Settings{Name: []string{"mi", "bsr"}[name], Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}}
		for i, n := range fooled {
			out.Targets = append(out.Targets, experiments.TargetScore{Correct: 50, Fooled: n, WhiteBox: i == 0})
		}
		c.Rows = append(c.Rows, &experiments.ComparisonRow{Source: "a", Evaluated: out})
	}
	return comparison{c}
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
	for _, row := range c.Rows {
		row.Hits = &experiments.Rate{}
		for i := range row.Targets {
			row.Targets[i].Hits = &experiments.Rate{Count: 8 * i, Of: 80}
		}
	}
	if got := c.rateTable(); !strings.HasPrefix(got.Title, "Targeted") || got.Records()[0]["black_box_mean"].(float64) < 0.149 || got.Records()[0]["rate_b"] != 0.1 {
		t.Errorf("got %s: %v", got.Title, got.Records())
	}
}
