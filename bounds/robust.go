package bounds

import (
	"context"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/torch"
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
	robust.train, robust.test = least(robust.train, clean.train), least(robust.test, clean.test)
	r.report.Robust, r.warnings = new(robust.margins()), robust.warnings

	st := r.statement(1, robust.train, ball, images)
	if !bounded {
		st = r.statement(8, robust.train, attacks.Ball{Norm: attacks.L2}, images)
		st.b, st.orderOnly = largest, !r.fixedCandidates()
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

// fixedCandidates reports whether the images that the attack chooses from are known not to depend on the weights.
func (r *run) fixedCandidates() bool { return names.Fold(r.Attack.Name) == "spatial" }

// least lowers each of a to the matching b.
func least(a, b []float64) []float64 {
	for i := range a {
		a[i] = min(a[i], b[i])
	}
	return a
}

// fgmStatement is Theorem 3, which is about the margins at FGM's own examples.
func (r *run) fgmStatement(ctx context.Context, ball attacks.Ball, images extent) (statement, error) {
	fgm, err := attacks.Settings{Name: "fgm", Norm: attacks.L2, Eps: &attacks.Size{Value: ball.Eps}}.Build(r.Units)
	if err != nil {
		return statement{}, err
	}
	watched := &gradientWatch{Attack: fgm, scale: r.scale, lnLeast: math.Inf(1)}
	outcome, err := r.pass("FGM "+r.split()+" margins", r.classifier, watched).Run(ctx, r.session, r.Train)
	st := r.statement(3, outcome.Margins, ball, images)
	st.lnKappa, st.orderOnly = watched.lnLeast, true
	return st, err
}

// A gradientWatch keeps the least gradient norm at an attack's clean and attacked images.
type gradientWatch struct {
	attacks.Attack
	scale   scale
	lnLeast float64
}

func (w *gradientWatch) Perturb(f attacks.Classifier, x, y *torch.Tensor) attacks.Result {
	result := w.Attack.Perturb(f, x, y)
	w.lnLeast = min(w.lnLeast, w.scale.lnLeastGradient(f, x, y), w.scale.lnLeastGradient(f, result.Images, y))
	return result
}
