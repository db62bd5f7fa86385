package bounds

import (
	"context"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
)

func budgetOf(attack attacks.Attack) (attacks.Ball, bool) {
	if bounded, ok := attack.(attacks.Bounded); ok {
		return bounded.Budget(), true
	}
	return attacks.Ball{}, false
}

// robustBounds adds the theorems that apply to the attack, and returns the robust margins.
func (r *run) robustBounds(ctx context.Context, attack attacks.Attack, theorems pacBayes, clean splits, images extent) (splits, error) {
	ball, bounded := budgetOf(attack)
	f, largest := r.classifier, images.largest[attacks.L2]
	if !bounded { // Theorem 8's D covers every image that the attack may return, not just those that it does
		f = r.scale.watch(f, &largest)
	}
	robust, err := r.margins(ctx, "robust", f, attack)
	if err != nil {
		return robust, err
	}
	// An attack with a random start may never look at the clean image.
	robust = splits{least(robust.train, clean.train), least(robust.test, clean.test)}
	r.report.Robust = new(robust.margins())

	st := r.statement(1, robust.train, ball, images)
	if !bounded {
		st = r.statement(8, robust.train, attacks.Ball{Norm: attacks.L2}, images)
		st.b = largest
	}
	r.report.Bounds.Robust = new(theorems.bound(st))
	if ball.Norm == attacks.L2 {
		if st, err = r.fgmStatement(ctx, ball, images); err != nil {
			return robust, err
		}
		r.report.Bounds.FGM = new(theorems.bound(st))
	}
	return robust, nil
}

// least lowers each of a to the matching b.
func least(a, b []float64) []float64 {
	for i := range a {
		a[i] = min(a[i], b[i])
	}
	return a
}

// fgmStatement is Theorem 3, which is about the margins at FGM's own examples.
// κ is the least gradient norm at those and at the clean images.
func (r *run) fgmStatement(ctx context.Context, ball attacks.Ball, images extent) (statement, error) {
	fgm, err := attacks.Settings{Name: "fgm", Norm: attacks.L2, Eps: &attacks.Size{Value: ball.Eps}}.Build(r.Units)
	if err != nil {
		return statement{}, err
	}
	pass := r.pass("FGM training margins", r.classifier, fgm)
	pass.Keep = true
	outcome, err := pass.Run(ctx, r.session, r.Train)
	if err != nil {
		return statement{}, err
	}
	st := r.statement(3, outcome.Margins, ball, images)
	st.lnKappa = math.Inf(1)
	for _, seen := range []*data.Images{r.Train, outcome.Examples} {
		lnKappa, err := r.scale.lnLeastGradient(ctx, r.classifier, seen.Upload(r.session), r.BatchSize)
		if err != nil {
			return st, err
		}
		st.lnKappa = min(st.lnKappa, lnKappa)
	}
	return st, nil
}
