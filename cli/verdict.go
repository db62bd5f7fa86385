package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// printCost states what an attack took, and how a random model was measured.
func printCost(w io.Writer, out *results.Evaluated) {
	a := out.Attack
	if stated := a.GradientCount(); out.Gradients != nil && (stated == nil || *stated != *out.Gradients) {
		fmt.Fprintf(w, "gradients for each image: %d, as counted\n", *out.Gradients)
	} else {
		printGradients(w, a)
	}
	if q := out.Queries; q != nil && q.Median != nil {
		fmt.Fprintf(w, "queries for the %d images that it broke: median %s, mean %s\n", len(q.Counts),
			images(*q.Median), images(*q.Mean))
	}
	if out.Random {
		fmt.Fprintf(w, "the model is random: counts are means over %d fresh draws", eval.ScoringDraws)
		if !a.IsNone() {
			fmt.Fprintf(w, ", and the attack averaged over %d (EOT)", a.Draws())
		}
		fmt.Fprintln(w)
	}
}

// printVerdict ends an evaluation: the worst case at each budget, the checks for masked gradients, and whether to
// publish.
func printVerdict(w io.Writer, out *results.Results) {
	if !slices.ContainsFunc(out.Substitutes, func(row *results.Substitute) bool { return !row.Evaluated.Attack.IsNone() }) {
		return
	}
	var doubts []string
	var checks table.Table
	fmt.Fprintln(w)
	for _, rows := range out.ByBudget() {
		all := lists.Each(rows, func(row *results.Substitute) *results.Evaluated { return row.Evaluated })
		if first := all[0]; first.WorstCaseCorrect != nil {
			printTotal(w, fmt.Sprintf("worst case, %s %v", first.Attack.Norm, first.Attack.Eps),
				*first.WorstCaseCorrect, first.N)
		}
		// The worst case is no less trustworthy than its best attack.
		best := slices.MinFunc(all, func(a, b *results.Evaluated) int { return cmp.Compare(*a.RobustCorrect, *b.RobustCorrect) })
		for _, one := range all { // The longest suite has made the most thorough checks.
			if one.Attack.IsSuite() && (!best.Attack.IsSuite() || one.Attack.Passes() > best.Attack.Passes()) {
				best = one
			}
		}
		if *cmp.Or(best.WorstCaseCorrect, best.RobustCorrect) > 0 {
			doubts = lists.AddNew(doubts, best.Doubts...)
		}
		for _, check := range best.Checks {
			checks.Rows = append(checks.Rows, table.Row{
				table.Shown("check for masked gradients", check.Name), table.Shown("attack", best.Attack.String()),
				table.Shown("images", check.Images), table.Shown("result",
					map[bool]string{true: "passed", false: "FAILED"}[check.Passed]),
			})
		}
	}
	if checks.Rows != nil {
		if slices.ContainsFunc(out.Substitutes, func(row *results.Substitute) bool { return row.Evaluated.WorstCaseCorrect != nil }) {
			fmt.Fprintln(w)
		}
		checks.Print(w, "")
	}
	fmt.Fprintln(w, "This is an upper bound on the robust accuracy of these images, since an attack can miss adversarial examples.")
	if doubts != nil {
		fmt.Fprintf(w, "Do not publish it yet:\n  - %s\n", strings.Join(doubts, "\n  - "))
	}
}
