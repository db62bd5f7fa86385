package results

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plan"
)

// An Attempt is how one adversarial example fared on one target.
type Attempt struct {
	Counted   bool // The target classifies the clean image correctly or, if targeted, its label is another class.
	Succeeded bool // The target misclassifies the example, or takes it for the target class.
}

// recordAttempts lists a row's examples so that rows with the same clean images have them in the same order.
func (r reader) recordAttempts(row plan.Row, sub *Substitute) {
	if row.Targets == nil {
		return
	}
	identity, identified := r.Plan.Comparison.Identities[row.CleanJob()]
	if n := sub.Evaluated.N; !identified {
		identity.Digest, identity.Order = row.CleanJob(), number.Spread(n, n)
	}
	sub.CleanImages = identity.Digest
	classes := r.targetClasses(row.Own[1])
	for target, ids := range row.Targets {
		clean, attacked := r.outcome(ids[0]), r.outcome(ids[1])
		sub.Transfers[target].Attempts = lists.Each(identity.Order, func(i int) Attempt {
			if classes != nil {
				return Attempt{classes[i] != attacked.Labels[i], attacked.Predictions[i] == classes[i]}
			}
			return Attempt{clean.IsCorrect(i), !attacked.IsCorrect(i)}
		})
	}
}

// warnOfSets lists the reasons why a set of examples may not compare with the other rows.
func (r *Results) warnOfSets() {
	if !slices.ContainsFunc(r.Substitutes, func(sub *Substitute) bool { return !sub.IsAttack() }) {
		return
	}
	var attacked []string
	for i, name := range r.Comparison.Targets {
		if slices.ContainsFunc(r.Substitutes, func(sub *Substitute) bool { return sub.Transfers[i].WhiteBox }) {
			attacked = append(attacked, name)
		}
	}
	if attacked != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("the black-box mean of saved examples counts every target, "+
			"so it is too high if they were made on %s; if so, take that model out of the targets",
			strings.Join(attacked, " or ")))
	}
	groups := lists.GroupBy(r.Substitutes, func(sub *Substitute) string { return sub.CleanImages })
	if len(groups) < 2 {
		return
	}
	described := lists.Each(groups, func(rows []*Substitute) string {
		sources := lists.GroupBy(rows, func(sub *Substitute) string { return sub.Arch })
		named := lists.Each(sources, func(own []*Substitute) string { return own[0].Arch })
		return fmt.Sprintf("%s (%s)", names.Join(named), number.Counted(rows[0].Evaluated.N, "image"))
	})
	r.Warnings = append(r.Warnings, fmt.Sprintf("the clean images or their labels differ between rows: %s. "+
		"A difference in their rates may come from the images, and its test is not paired. "+
		"Give every row the same images", strings.Join(described, "; ")))
}
