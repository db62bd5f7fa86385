package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
)

// overBudgets groups the attacks that have an ε, and leaves out the groups that have only one.
func (c comparison) overBudgets(key func(*substitute) string) [][]*substitute {
	groups := lists.GroupBy(lists.Where(c.Substitutes, func(row *substitute) bool {
		return row.IsAttack() && row.Evaluated.Eps != nil
	}), key)
	return lists.Where(groups, func(rows []*substitute) bool { return len(distinct(rows, budgetName)) > 1 })
}

func seriesOf(name string, rows []*substitute, y func(*substitute) stats.Estimate) figure.Series {
	s := figure.Series{Name: name}
	for _, row := range rows {
		s.Points = append(s.Points, point(row.Evaluated.Eps, y(row))...)
	}
	return s
}

// ratePlots draws the rate against ε for each source: a line for each attack, or with one attack for each target.
func (c comparison) ratePlots() (plots []plot) {
	for _, rows := range c.overBudgets(sourceName) {
		var lines []figure.Series
		byAttack, measure := lists.GroupBy(rows, c.attackName), "Mean "+strings.ToLower(c.measure())
		caption := "A line is an attack's mean over the targets that were not attacked. Bars are 95% intervals: the means of the targets' own."
		for _, own := range byAttack {
			lines = append(lines, seriesOf(c.attackName(own[0]), own, meanSuccess))
		}
		if len(byAttack) == 1 {
			lines, measure, caption = nil, c.measure(), fmt.Sprintf("The attack is %s. Bars are Wilson's 95%% intervals.", c.attackName(rows[0]))
			for i, target := range c.Comparison.Targets {
				lines = append(lines, seriesOf(target, rows, func(row *substitute) stats.Estimate {
					return orZero(wilson(success(row.Transfers[i])), !row.Transfers[i].WhiteBox)
				}))
			}
		}
		if slices.ContainsFunc(lines, func(s figure.Series) bool { return s.Points != nil }) {
			plots = append(plots, plot{
				figure.AgainstEps(measure, string(rows[0].Evaluated.Attack.Norm), lines...),
				"rate " + rows[0].Arch, c.measure() + " against ε, from " + rows[0].Arch, caption,
			})
		}
	}
	return plots
}

// accuracyPlots draws, for each attack, every source's own accuracy against ε.
func (c comparison) accuracyPlots() []plot {
	return lists.Each(c.overBudgets(c.attackName), func(rows []*substitute) plot {
		lines := lists.Each(lists.GroupBy(rows, sourceName), func(own []*substitute) figure.Series {
			s := seriesOf(own[0].Arch, own, func(row *substitute) stats.Estimate {
				return stats.Estimate{Value: row.Evaluated.RobustAccuracy, Interval: row.Evaluated.RobustAccuracyCI95}
			})
			s.Points = append(s.Points, point(new(0.0), stats.Estimate{Value: own[0].Evaluated.Accuracy, Interval: own[0].Evaluated.AccuracyCI95})...)
			return s
		})
		name := c.attackName(rows[0])
		return plot{
			figure.AgainstEps("Accuracy under attack", string(rows[0].Evaluated.Attack.Norm), lines...),
			"accuracy " + name, "Accuracy under " + name + " against ε, an upper bound on robust accuracy",
			"Each model is attacked itself. At ε = 0 is its clean accuracy. Bars are Wilson's 95% intervals.",
		}
	})
}
