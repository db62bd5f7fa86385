package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/table"
)

// embolden marks each column's highest value in a contest, as it is printed. A set of examples must have that in
// each of its contests. Each row of cells ends with its targets' and their mean.
func (c comparison) embolden(rows []*substitute, cells []table.Row) {
	type column struct {
		contest, place int
		whiteBox       string // Means over different targets do not compare.
		images         string // Nor does a set of examples with rows that have other images.
	}
	cellsOf, rivals := map[*substitute]table.Row{}, map[column][]*table.Cell{}
	for i, row := range rows {
		cellsOf[row] = cells[i][len(cells[i])-len(row.Transfers)-1:]
	}
	hasSets := len(c.sets()) > 0
	for i, in := range c.contests() {
		for _, row := range in.rows {
			own, key := cellsOf[row], column{contest: i, images: orZero(row.CleanImages, hasSets)}
			for key.place = range own {
				if key.place == len(row.Transfers) {
					key.whiteBox = fmt.Sprint(lists.Each(row.Transfers, isWhiteBox))
				} else if row.Transfers[key.place].WhiteBox {
					continue
				}
				if own[key.place].Value != nil {
					rivals[key] = append(rivals[key], &own[key.place])
				}
			}
		}
	}
	byValue := func(a, b *table.Cell) int { return cmp.Compare(a.Value.(float64), b.Value.(float64)) }
	beaten := map[*table.Cell]bool{}
	for _, group := range rivals {
		highest, lowest := slices.MaxFunc(group, byValue).Text(), slices.MinFunc(group, byValue).Text()
		for _, cell := range group {
			beaten[cell] = beaten[cell] || cell.Text() != highest
			cell.Bold = !beaten[cell] && (cell.Bold || highest != lowest)
		}
	}
}

// findings names the leader of each contest, and says how it differs from the other rows.
func (c comparison) findings(differences []Difference) (all []string) {
	for i, in := range c.contests() {
		leader := in.leader()
		mean := meanSuccess(leader)
		if mean.Value == nil {
			continue
		}
		setting, others := "Within "+budgetName(leader), "other models"
		if leader.Evaluated.Attack.Eps == nil {
			setting = "With no budget"
		}
		if in.source != "" && leader.IsAttack() {
			setting += ", from " + in.source
		} else if !leader.IsAttack() { // Nothing says that they were not made on a target.
			others = "the targets"
		}
		own := lists.Where(differences, func(d Difference) bool { return d.Overall && d.contest == i })
		sentences := []string{fmt.Sprintf("%s, %s has a mean rate on %s of %s.",
			setting, c.rowName(in, leader), others, withInterval(mean, percent))}
		targets := distinct(in.rows, func(row *substitute) string { return fmt.Sprint(blackBoxTargets(row)) })
		if len(own) > 0 && len(targets) > 1 {
			sentences = append(sentences, "It is compared with each other row on the targets that neither attacked.")
		}
		all = append(all, strings.Join(append(sentences, leads(own)...), " "))
	}
	counted := lists.Where(c.Substitutes, func(row *substitute) bool { return row.Evaluated.Gradients != nil })
	if len(distinct(counted, func(row *substitute) string { return fmt.Sprint(*row.Evaluated.Gradients) })) > 1 {
		all = append(all, "The attacks take different numbers of gradients, so a higher rate may only be bought with more work.")
	}
	return all
}

// leads says which of a leader's differences are clear.
func leads(differences []Difference) (sentences []string) {
	verdicts := map[int]string{
		1: "It is clearly above", -1: "It is clearly below", 0: "These images do not show it to differ from",
	}
	for _, sign := range []int{1, -1, 0} {
		own := lists.Where(differences, func(d Difference) bool { return d.estimate.Sign() == sign })
		others := lists.Each(own, func(d Difference) string {
			return fmt.Sprintf("%s (%s points, p %s%s)", d.Against, withInterval(d.estimate, points), pValue(d.P),
				orZero(", unpaired as their images differ", d.Test == unpaired))
		})
		if others != nil {
			sentences = append(sentences, verdicts[sign]+" "+names.Join(others)+".")
		}
	}
	if len(differences) > 0 {
		sentences = append(sentences, "Each p is "+holm(differences[0].Family, "pair")+".")
	}
	return sentences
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
