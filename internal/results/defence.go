package results

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plugin"
)

// Queries is what a query attack took for the images that it broke.
type Queries struct {
	Median *float64 `json:"median"` // nil if it broke none
	Mean   *float64 `json:"mean"`
	Counts []int    `json:"counts"` // of each, in ascending order
}

// queriesOf returns nil for other attacks, and for a random model, none of whose images is ever known to be broken.
func queriesOf(attacked *eval.Outcome) *Queries {
	if attacked.Queries == nil || attacked.Draws != nil {
		return nil
	}
	q := &Queries{Counts: []int{}}
	for i, queries := range attacked.Queries {
		if queries > 0 && !attacked.IsCorrect(i) {
			q.Counts = append(q.Counts, queries)
		}
	}
	slices.Sort(q.Counts)
	if counts, n := number.Convert[float64](q.Counts), len(q.Counts); n > 0 {
		q.Median, q.Mean = new((counts[(n-1)/2]+counts[n/2])/2), new(stat.Mean(counts, nil))
	}
	return q
}

// gradientsOf is the gradients for each image: the most that the settings allow or, where a model or a
// Python attack decides, the mean that was counted.
func gradientsOf(attack attacks.Settings, attacked *eval.Outcome) *int {
	if attacked == nil {
		return attack.GradientCount()
	}
	n := len(attacked.Labels)
	stated, counted := attack.GradientCount(), (attacked.Gradients+n-1)/n
	if plugin.Is(attack.Name) || attacked.Queries != nil || counted > 0 &&
		(attacked.Draws != nil || stated == nil || counted > *stated) {
		return &counted
	}
	return stated
}

const takeAuto = "`attack` auto is stronger"

// doubt lists the reasons not to publish the robust accuracy. It returns a warning if the model itself gives any.
func (out *Evaluated) doubt(made *jobs.Result) (warnings []string) {
	attacked, a := made.Outcome, out.Attack
	if out.Checks = made.Checks; out.RobustCorrect == nil || *out.RobustCorrect == 0 || out.Eps == nil ||
		*out.Eps == 0 {
		return nil
	}
	for _, check := range out.Checks {
		out.Doubts = lists.AddNew(out.Doubts, check.Doubt())
	}
	if out.Doubts != nil {
		warnings = []string{"the model fails a check for masked gradients, so do not publish this number: " + out.Doubts[0]}
	}
	if blind := attacked.ZeroGradients + attacked.NaNGradients; 10*blind > out.N {
		out.Doubts = append(out.Doubts, fmt.Sprintf("%d images had no usable gradient; give eval a differentiable `substitute`, or add an adaptive attack", blind))
	}
	if out.Random && a.Draws() < attacks.DefaultEOT {
		out.Doubts = append(out.Doubts, fmt.Sprintf("an `eot` of %d may leave the attack following noise; take %d or more", a.Draws(), attacks.DefaultEOT))
	}
	if a.IsSuite() && a.Queries > 0 && a.Queries < attacks.SquareQueries {
		out.Doubts = append(out.Doubts, fmt.Sprintf("`queries` cuts %s's search short; leave it out, or give %d or more",
			a.Name, attacks.SquareQueries))
	}
	if *out.RobustCorrect > out.Correct+1 {
		out.Doubts = append(out.Doubts, "more images are correct under the attack than clean")
	}
	switch {
	case attacked.Queries != nil && a.IsSuite():
		out.Doubts = append(out.Doubts, "the model gives no gradients, so it was only queried, and an attacker who knows it may do far better; "+
			"give eval a differentiable `substitute`")
	case !a.IsSuite() && a.Norm != attacks.L1:
		out.Doubts = append(out.Doubts, fmt.Sprintf("the result of %s alone can be far too high; %s", a.Label(),
			takeAuto))
	}
	return warnings
}

// ByBudget groups an evaluation's attacked rows by their source and their budget.
func (r *Results) ByBudget() [][]*Substitute {
	bounded := lists.Where(r.Substitutes, func(sub *Substitute) bool { return sub.Evaluated.RobustCorrect != nil && sub.Evaluated.Eps != nil })
	return lists.GroupBy(bounded, func(sub *Substitute) string {
		return canon.JSON([]any{sub.From, sub.Evaluated.Attack.Norm, sub.Evaluated.Eps})
	})
}

// addWorstCases counts, where several attacks share a budget, the images that withstand them all.
func (r *Results) addWorstCases() {
	for _, rows := range r.ByBudget() {
		if len(rows) == 1 {
			continue
		}
		outcomes := lists.Each(rows, func(row *Substitute) *eval.Outcome { return row.Evaluated.outcomes[1] })
		worst := eval.WorstCase(append(outcomes, rows[0].Evaluated.outcomes[0])...)
		hasSuite := slices.ContainsFunc(rows, func(row *Substitute) bool { return row.Evaluated.Attack.IsSuite() })
		for _, row := range rows {
			row.Evaluated.WorstCaseCorrect = &worst
			for i, doubt := range row.Evaluated.Doubts {
				if start, found := strings.CutSuffix(doubt, takeAuto); found && hasSuite {
					row.Evaluated.Doubts[i] = start + "publish the worst case"
				}
			}
		}
	}
}
