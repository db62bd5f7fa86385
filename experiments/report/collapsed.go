package report

import (
	"slices"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/results"
)

// withoutCollapsed copies stored, less all that was measured on a network that gives every image one class. Such a
// substitute has no gap and yet does not generalize, and no example fools such a target.
func withoutCollapsed(stored *results.Results) *results.Results {
	out, copies := *stored, map[*substitute]*substitute{}
	out.Substitutes = lists.Each(stored.Substitutes, func(sub *substitute) *substitute {
		kept := *sub
		if sub.Collapsed {
			kept = substitute{
				Condition: sub.Condition, Collapsed: true, Chosen: sub.Chosen, Eps: sub.Eps, Model: sub.Model, Precision: sub.Precision,
				Training: sub.Training, Warnings: sub.Warnings,
			}
		}
		kept.Transfers = lists.Each(sub.Transfers, func(t *transfer) *transfer {
			own := *t
			if sub.Collapsed || isCollapsedTarget(t.Target) {
				own = transfer{Attack: t.Attack, Gradients: t.Gradients, Eps: t.Eps, Target: t.Target, WhiteBox: t.WhiteBox}
			} else if sub.Baseline != nil && sub.Baseline.Collapsed {
				var none eval.Rate
				own.RateInt, own.RateIntBaseline, own.Gained, own.Lost = none, none, none, none
			}
			return &own
		})
		copies[sub] = &kept
		return &kept
	})
	for _, sub := range stored.Substitutes {
		copies[sub].Baseline = copies[sub.Baseline]
	}
	return &out
}

func isCollapsedTarget(t *results.Target) bool { return t.Collapsed }

// collapsed reports whether any seed learnt nothing. The other seeds are then no fair sample of the method.
func (m *model) collapsed() bool {
	return slices.ContainsFunc(m.seeds, func(sub *substitute) bool { return sub.Collapsed })
}

// collapsedNote names the networks whose cells are empty, or is "".
func (s *study) collapsedNote() string {
	all := slices.Concat(
		lists.Each(lists.Where(s.Substitutes, func(sub *substitute) bool { return sub.Collapsed }), s.name),
		lists.Each(lists.Where(s.Targets, isCollapsedTarget), targetName))
	if all == nil {
		return ""
	}
	return "A network that predicts one class for every image has empty cells, and enters no test or correlation: " + names.Join(all) + "."
}
