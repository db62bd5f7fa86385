package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/table"
)

// embolden marks each column's highest value, as it is printed, among the attacks on one source within one budget.
// With one attack, the sources are compared. Each row ends with its targets' cells and their mean.
func (c comparison) embolden(rows []*substitute, cells []table.Row) {
	type contest struct {
		source, budget string
		column         int
		whiteBox       string // Means over different targets do not compare.
	}
	oneAttack, rivals := len(distinct(rows, c.attackName)) == 1, map[contest][]*table.Cell{}
	for i, row := range rows {
		own := cells[i][len(cells[i])-len(row.Transfers)-1:]
		key := contest{source: orZero(row.Arch, !oneAttack), budget: budgetName(row)}
		for key.column = range own {
			if key.column == len(row.Transfers) {
				key.whiteBox = fmt.Sprint(lists.Each(row.Transfers, isWhiteBox))
			} else if row.Transfers[key.column].WhiteBox {
				continue
			}
			if own[key.column].Value != nil {
				rivals[key] = append(rivals[key], &own[key.column])
			}
		}
	}
	byValue := func(a, b *table.Cell) int { return cmp.Compare(a.Value.(float64), b.Value.(float64)) }
	for _, group := range rivals {
		highest, lowest := slices.MaxFunc(group, byValue).Text(), slices.MinFunc(group, byValue).Text()
		for _, cell := range group {
			cell.Bold = cell.Text() == highest && highest != lowest
		}
	}
}

// findings names the attack with the highest mean rate on each source, and those that it is clearly above. Which is
// highest depends on the results, so the family of tests has every pair of attacks.
func (c comparison) findings() (all []string) {
	groups := lists.Each(c.groups(), func(rows []*substitute) []*substitute {
		return lists.Where(rows, func(row *substitute) bool { return blackBoxMean(row, rate) != nil })
	})
	groups = lists.Where(groups, func(rows []*substitute) bool { return len(rows) > 0 })
	var leads []stats.Estimate
	pairs := 0
	for _, rows := range groups {
		best := meanSuccess(bestOf(rows))
		leads = append(leads, lists.Each(rows, func(row *substitute) stats.Estimate { return stats.Apart(best, meanSuccess(row)) })...)
		pairs += len(rows) * (len(rows) - 1) / 2
	}
	leads = stats.Adjust(leads, pairs)
	for _, rows := range groups {
		best := bestOf(rows)
		sentence := fmt.Sprintf("From %s within %s, %s has a mean rate on other models of %s.",
			best.Arch, budgetName(best), c.attackName(best), withInterval(meanSuccess(best), percent))
		var below []string
		for i, row := range rows {
			if leads[i].Sign() > 0 {
				below = append(below, c.attackName(row))
			}
		}
		if leads = leads[len(rows):]; below != nil {
			sentence += fmt.Sprintf(" That is the highest, and clearly above %s, with p %s.", names.Join(below), holm(pairs, "pair"))
		} else if len(rows) > 1 {
			sentence += " That is the highest, but these images do not show it to be above any other attack's."
		}
		all = append(all, sentence)
	}
	if counts := distinct(c.Substitutes, func(row *substitute) string {
		return fmt.Sprint(orNil(row.Evaluated.Gradients, row.Evaluated.Gradients != nil))
	}); len(counts) > 1 {
		all = append(all, "The attacks take different numbers of gradients, so a higher rate may only be bought with more work.")
	}
	return all
}

// bestOf returns the last of the rows with the highest black-box mean.
func bestOf(rows []*substitute) *substitute {
	best := rows[0]
	for _, row := range rows {
		if own, most := blackBoxMean(row, rate), blackBoxMean(best, rate); own != nil && (most == nil || *own >= *most) {
			best = row
		}
	}
	return best
}
