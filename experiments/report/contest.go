package report

import (
	"slices"

	"github.com/advgap/advgap/internal/lists"
)

// A contest is the rows of a transfer table that are compared with each other.
type contest struct {
	rows   []*substitute
	source string // that all its attacks share; "" if they have several, or if it has only sets of examples
}

// contests returns the attacks on each source within each budget. With one attack, the sources are compared.
// A set of examples has no known source, so it enters every contest of its budget.
func (c comparison) contests() []contest {
	attacked, sets := lists.Where(c.Substitutes, (*substitute).IsAttack), c.sets()
	oneAttack := len(distinct(attacked, c.attackName)) == 1
	groups := lists.GroupBy(attacked, func(row *substitute) [2]string {
		return [2]string{orZero(row.Arch, !oneAttack), budgetName(row)}
	})
	all := lists.Each(groups, func(rows []*substitute) contest {
		rivals := lists.Where(sets, func(set *substitute) bool { return budgetName(set) == budgetName(rows[0]) })
		return contest{slices.Concat(rows, rivals), orZero(rows[0].Arch, len(distinct(rows, sourceName)) == 1)}
	})
	if len(sets) > 0 && !slices.Contains(distinct(attacked, budgetName), budgetName(sets[0])) {
		all = append(all, contest{rows: sets})
	}
	return all
}

// sets returns the rows of other programs' examples.
func (c comparison) sets() []*substitute {
	return lists.Where(c.Substitutes, func(row *substitute) bool { return !row.IsAttack() })
}

// rowName tells a row from the others of its contest.
func (c comparison) rowName(in contest, row *substitute) string {
	if row.IsAttack() && in.source == "" {
		return c.attackName(row) + " from " + row.Arch
	}
	return c.attackName(row)
}

// blackBoxTargets returns the places of the targets that none of some rows attacked.
func blackBoxTargets(rows ...*substitute) (places []int) {
	for i := range rows[0].Transfers {
		if !slices.ContainsFunc(rows, func(row *substitute) bool { return row.Transfers[i].WhiteBox }) {
			places = append(places, i)
		}
	}
	return places
}

// onTargets returns a row with only some of its targets.
func onTargets(row *substitute, places []int) *substitute {
	narrowed := *row
	narrowed.Transfers = lists.Each(places, func(i int) *transfer { return row.Transfers[i] })
	return &narrowed
}

// leader returns the row with the highest mean on the targets that no row attacked. Where there are none, as in a
// matrix, each row has the mean on its own black-box targets.
func (in contest) leader() *substitute {
	shared := blackBoxTargets(in.rows...)
	if shared == nil {
		return bestOf(in.rows)
	}
	narrowed := lists.Each(in.rows, func(row *substitute) *substitute { return onTargets(row, shared) })
	return in.rows[slices.Index(narrowed, bestOf(narrowed))]
}
