package results

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
)

// readComparison adds an evaluation's rows whose jobs are all done.
func (r reader) readComparison(out *Results) {
	for _, row := range out.Comparison.Rows {
		ids := slices.Concat(row.Own[:], row.Members)
		for _, pair := range row.Targets {
			ids = append(ids, pair[:]...)
		}
		if slices.ContainsFunc(ids, func(id string) bool { return id != "" && r.Results[id] == nil }) {
			continue
		}
		for i, id := range row.Members {
			out.shared = lists.AddNew(out.shared, inputs.About(row.From[i], r.outcome(id).CleanWarnings())...)
		}
		for i, id := range row.Gradients {
			if gradient := r.outcome(id); gradient != nil {
				out.shared = lists.AddNew(out.shared, inputs.About(row.From[i], gradient.Warnings())...)
			}
		}
		for i, ids := range row.Targets {
			out.shared = lists.AddNew(out.shared, inputs.About(out.Comparison.Paths[i], r.outcome(ids[0]).CleanWarnings())...)
		}
		out.Substitutes = append(out.Substitutes, r.row(row))
	}
	out.addWorstCases()
	out.Warnings = append(out.Warnings, out.shared...)
	for _, sub := range out.Substitutes {
		sub.Evaluated.Warnings = slices.Concat(out.shared, sub.Warnings)
		if len(out.Substitutes) > 1 {
			out.Warnings = append(out.Warnings, inputs.About(fmt.Sprintf("%s under %v", sub.Arch, sub.Evaluated.Attack), sub.Warnings)...)
		} else {
			out.Warnings = append(out.Warnings, sub.Warnings...)
		}
	}
}

func (r reader) row(row plan.Row) *Substitute {
	c, made := r.Plan.Comparison, r.result(cmp.Or(row.Own[1], row.Own[0]))
	sub := &Substitute{
		Condition: plan.Condition{Dataset: c.Data, Arch: row.Source, Seed: c.Seed},
		From:      row.From, Paired: made.Paired, Transfers: r.transfers(row, row),
	}
	out := &Evaluated{N: made.Images, Attack: row.Attack, Eps: made.Eps, Gradients: row.Attack.GradientCount(), Preprocessing: made.Preprocessing}
	out.outcomes = [2]*eval.Outcome{r.outcome(row.Own[0]), r.outcome(row.Own[1])}
	if sub.Evaluated, out.Targets = out, scores(c.Paths, sub.Transfers); made.Paired == nil {
		sub.Warnings = out.fill(made.Classes, r.outcome(row.Own[0]), r.outcome(row.Own[1]))
	}
	sub.Warnings = slices.Concat(sub.Warnings, made.Weaknesses, out.doubt(made))
	r.recordAttempts(row, sub)
	if row.Rounded != nil {
		own := r.outcome(row.Rounded.Own[1])
		out.Rounded = &Rounded{own.Correct(), own.Accuracy(), scores(c.Paths, r.transfers(row, *row.Rounded))}
	}
	return sub
}

// transfers scores the targets of shown on the examples of a row, as they were made or rounded.
func (r reader) transfers(row, shown plan.Row) (all []*Transfer) {
	c := r.Plan.Comparison
	for i, ids := range shown.Targets {
		t := r.transfer(row.Attack, row.Own[1], ids[0], ids[1], row.Members...)
		t.Target = &Target{Dataset: c.Data, Name: c.Targets[i], Seed: c.Seed, Accuracy: accuracy(r.outcome(ids[0]))}
		all = append(all, t)
	}
	return all
}

// fill scores the attacked model, and returns the reasons to doubt the attack. attacked is nil if there is none.
func (out *Evaluated) fill(classes []string, clean, attacked *eval.Outcome) (warnings []string) {
	_, out.Score = score(clean, attacked, func(int) bool { return true })
	out.AccuracyCI95, out.Random = eval.Wilson(out.Correct, out.N), clean.Draws != nil
	for label, name := range classes {
		n, score := score(clean, attacked, func(y int) bool { return y == label })
		out.PerClass = append(out.PerClass, ClassScore{name, n, score})
	}
	if attacked == nil {
		return nil
	}
	out.RobustAccuracyCI95, out.Random = eval.Wilson(*out.RobustCorrect, out.N), out.Random || attacked.Draws != nil
	out.Queries, out.Gradients = queriesOf(attacked), gradientsOf(out.Attack, attacked)
	if out.Stages, out.Hits = attacked.Stages, hits(attacked, attacked.Targets); attacked.Residuals != nil {
		out.Residual = new(slices.Max(attacked.Residuals))
	}
	if attacked.Targets == nil && attacked.Correct() > clean.Correct()+1 && !out.Random { // One image can become correct by chance.
		return append(attacked.Warnings(), "more images are correct under the attack than clean, so the attack is not working on this model; take the attack auto")
	}
	return attacked.Warnings()
}

// score counts over the images whose label is wanted.
func score(onClean, attacked *eval.Outcome, wanted func(label int) bool) (n int, score Score) {
	correct := func(out *eval.Outcome) (count float64, share *float64) {
		n = 0
		for i, label := range out.Labels {
			if wanted(label) {
				n, count = n+1, count+out.Share(i)
			}
		}
		if n > 0 {
			share = new(count / float64(n))
		}
		return count, share
	}
	if score.Correct, score.Accuracy = correct(onClean); attacked != nil {
		count, share := correct(attacked)
		score.RobustCorrect, score.RobustAccuracy = &count, share
	}
	return n, score
}

// save writes the examples that an evaluation asks for, if any.
func (r reader) save(ctx context.Context) error {
	if r.Plan.Saved() == "" {
		return nil
	}
	to, row := r.Plan.Comparison.Save, r.Plan.Comparison.Rows[len(r.Plan.Comparison.Rows)-1]
	set, err := r.Examples.Get(row.Kept)
	if err == nil && to.IsArchive() {
		var outcomes [][2]*eval.Outcome
		for _, ids := range append([][2]string{row.Own}, row.Targets...) {
			outcomes = append(outcomes, [2]*eval.Outcome{r.outcome(ids[0]), r.outcome(cmp.Or(ids[1], ids[0]))})
		}
		err = to.SaveArchive(ctx, set, outcomes)
	} else if err == nil {
		err = to.SaveFolder(ctx, set, r.result(row.Own[0]).Classes, r.targetClasses(row.Own[1]))
	}
	if row.Attack.IsNone() && !inputs.HoldsExamples(r.Plan.Jobs[0].Images().Data) {
		return guard.Images.Note(to.Path, err)
	}
	return guard.Examples.Note(to.Path, err)
}
