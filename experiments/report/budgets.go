package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
)

// overBudgets groups the rows that have an ε, and leaves out the groups that have only one.
func (c comparison) overBudgets(key func(comparisonRow) string) [][]comparisonRow {
	groups := groupBy(where(c.Rows, func(row comparisonRow) bool { return row.Eps != nil }), key)
	return where(groups, func(rows []comparisonRow) bool { return len(distinct(rows, budgetName)) > 1 })
}

func seriesOf(name string, rows []comparisonRow, y func(comparisonRow) stats.Estimate) figure.Series {
	s := figure.Series{Name: name}
	for _, row := range rows {
		s.Points = append(s.Points, point(row.Eps, y(row))...)
	}
	return s
}

// ratePlots draws the rate against ε for each source: a line for each attack, or with one attack for each target.
func (c comparison) ratePlots() (plots []plot) {
	for _, rows := range c.overBudgets(sourceName) {
		var lines []figure.Series
		byAttack, measure := groupBy(rows, c.attackName), "Mean "+strings.ToLower(c.measure())
		caption := "A line is an attack's mean over the targets that were not attacked. Bars are 95% intervals: the means of the targets' own."
		for _, own := range byAttack {
			lines = append(lines, seriesOf(c.attackName(own[0]), own, meanSuccess))
		}
		if len(byAttack) == 1 {
			lines, measure, caption = nil, c.measure(), fmt.Sprintf("The attack is %s. Bars are Wilson's 95%% intervals.", c.attackName(rows[0]))
			for i, target := range c.Targets {
				lines = append(lines, seriesOf(target, rows, func(row comparisonRow) stats.Estimate {
					return orZero(wilson(success(row.Targets[i])), !row.Targets[i].WhiteBox)
				}))
			}
		}
		if slices.ContainsFunc(lines, func(s figure.Series) bool { return s.Points != nil }) {
			plots = append(plots, plot{
				figure.AgainstEps(measure, string(rows[0].Attack.Norm), lines...),
				"rate " + rows[0].Source, c.measure() + " against ε, from " + rows[0].Source, caption,
			})
		}
	}
	return plots
}

// accuracyPlots draws, for each attack, every source's own accuracy against ε.
func (c comparison) accuracyPlots() []plot {
	return each(c.overBudgets(c.attackName), func(rows []comparisonRow) plot {
		lines := each(groupBy(rows, sourceName), func(own []comparisonRow) figure.Series {
			s := seriesOf(own[0].Source, own, func(row comparisonRow) stats.Estimate {
				return wilson(eval.Rate{Count: *row.RobustCorrect, Of: row.N})
			})
			s.Points = append(s.Points, point(new(0.0), wilson(eval.Rate{Count: own[0].Correct, Of: own[0].N}))...)
			return s
		})
		name := c.attackName(rows[0])
		return plot{
			figure.AgainstEps("Accuracy under attack", string(rows[0].Attack.Norm), lines...),
			"accuracy " + name, "Accuracy under " + name + " against ε, an upper bound on robust accuracy",
			"Each model is attacked itself. At ε = 0 is its clean accuracy. Bars are Wilson's 95% intervals.",
		}
	})
}
