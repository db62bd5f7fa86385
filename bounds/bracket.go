package bounds

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

// The size of the search for lower and upper bounds on robust accuracy.
const (
	sweepImages  = 500
	sweepSteps   = 10   // of PGD
	sweepBudgets = 20   // that it tries, at most
	sweepChange  = 0.02 // in accuracy between two budgets, below which it tries none between them
)

// certifiedRadius is the budget in pixels below which an image keeps its label.
// The difference of two logits moves by at most √2·L times the L2 length of the
// normalised perturbation.
func (r *run) certifiedRadius(margin, lnL float64, norm attacks.Norm) float64 {
	if margin <= 0 {
		return 0
	}
	length := certify.InL2(norm, r.scale.budget(1), number.Product(r.scale.shape))
	return math.Exp(ln(margin) - lnL - ln(math.Sqrt2*length))
}

// A sweep bounds robust accuracy from both sides, budget by budget. Each slice but budgets has one value an image.
type sweep struct {
	*run
	images   *data.Images
	norm     attacks.Norm
	attacks  bool      // whether PGD searches for the upper bound
	budgets  []float64 // that have been tried, rising
	radii    []float64 // below which each is certified
	unbroken []float64 // the largest budget at which PGD has failed on it
	broken   []float64 // the least budget at which it is known to be misclassified
	provers  []*prover
}

// accuracyBounds finds lower and upper bounds on the robust accuracy of some test images.
// Without an attack, ball.Eps is zero and the upper bound is the clean accuracy.
func (r *run) accuracyBounds(
	ctx context.Context, ball attacks.Ball, lnL float64, clean, robust splits,
) (*Bracket, error) {
	split, images, margins, attacked := "test", r.Test, clean.test, robust.test
	if images == nil {
		split, images, margins, attacked = cmp.Or(r.report.Split, "train"), r.Train, clean.train, robust.train
	}
	positions := number.Spread(images.Len(), sweepImages)
	s := &sweep{run: r, images: images.Select(positions), norm: ball.Norm, attacks: ball.Eps > 0, unbroken: make([]float64, len(positions))}
	s.broken = lists.Each(positions, func(i int) float64 {
		switch {
		case margins[i] <= 0:
			return 0
		case attacked != nil && attacked[i] <= 0:
			return ball.Eps
		}
		return math.Inf(1)
	})
	proven, err := certify.CleanMargins(ctx, r.session, r.Model, s.images)
	if err != nil {
		return nil, err
	}
	rounding := certify.PixelRounding(r.session, ball.Norm, images.Shape)
	s.radii = lists.Each(proven, func(margin float64) float64 { return max(0, r.certifiedRadius(margin, lnL, ball.Norm)-rounding) })
	s.provers = r.provers()

	widest := certify.BoxWidth(r.session, ball.Norm, images.Shape)
	first := min(cmp.Or(ball.Eps, widest/256), widest)
	// Below the rounding of the pixels, a budget means nothing.
	if least := max(slices.Min(append(sorted(s.radii).above(0), first))/2, rounding); least < first {
		s.budgets = []float64{least}
	}
	for eps := first; eps > 0 && len(s.budgets) < sweepBudgets; eps = s.nextBudget(widest) {
		err := cmp.Or(s.attack(ctx, eps), s.propagate(ctx, eps))
		if err == nil && eps == first {
			err = s.complete(ctx, eps)
		}
		if err != nil {
			return nil, err
		}
		s.budgets = sorted(append(s.budgets, eps))
	}
	if err := s.check(positions); err != nil {
		return nil, err
	}
	return &Bracket{
		Norm: ball.Norm, Split: split, N: len(positions), Accuracy: sorted(s.broken).shareAbove(0), Methods: s.methods(), Points: s.points(first),
	}, nil
}

// check refuses bounds that cross, as one of them is then false.
func (s *sweep) check(positions []int) error {
	for i, radius := range s.radii {
		if radius > s.broken[i] {
			return fmt.Errorf("image %d is misclassified within %g, though it was certified up to %g; this is a fault of advgap's, so please report it",
				positions[i], s.broken[i], radius)
		}
	}
	return nil
}

func (s *sweep) at(eps float64) Point {
	return Point{Eps: eps, Certified: sorted(s.radii).shareAbove(eps), Attacked: sorted(s.broken).shareAbove(eps)}
}

// change is how far the two bounds fall between two points.
func change(a, b Point) float64 { return a.Certified - b.Certified + a.Attacked - b.Attacked }

// nextBudget splits the interval over which the bounds fall the most, or returns 0 if they are resolved.
func (s *sweep) nextBudget(widest float64) (next float64) {
	const (
		stride  = 3    // by which the range grows
		closest = 1.05 // ratio of two budgets that still has room between them
	)
	points, most := lists.Each(s.budgets, s.at), sweepChange
	for i, high := range points[1:] {
		if low := points[i]; high.Eps > closest*low.Eps && change(low, high) > most {
			most, next = change(low, high), math.Sqrt(low.Eps*high.Eps)
			if low.Attacked-high.Attacked > most/4 { // Attacks succeed near their own ε, and certificates may end powers of ten below.
				next = max(next, high.Eps/stride)
			}
		}
	}
	last, end := points[len(points)-1], Point{}
	if !s.attacks {
		end.Attacked = last.Attacked
	}
	if last.Eps < widest && change(last, end) > most {
		return min(stride*last.Eps, widest)
	}
	return next
}

// points leaves out the budgets around which neither bound changes, but not the one to keep.
func (s *sweep) points(keep float64) (kept []Point) {
	all := lists.Each(s.budgets, s.at)
	for i, p := range all {
		last := i == len(all)-1
		if p.Eps == keep || i > 0 && change(all[i-1], p) > 0 || !last && change(p, all[i+1]) > 0 {
			kept = append(kept, p)
		}
	}
	return kept
}

// attack runs PGD on the images that it has neither broken within eps nor failed on beyond.
func (s *sweep) attack(ctx context.Context, eps float64) error {
	open := s.where(func(i int) bool { return s.attacks && s.unbroken[i] < eps && eps < s.broken[i] })
	if open == nil {
		return nil
	}
	pgd, err := attacks.Settings{Name: "pgd", Norm: s.norm, Eps: &attacks.Size{Value: eps}, Steps: sweepSteps}.Build(s.Units)
	if err != nil {
		return err
	}
	outcome, err := s.pass(fmt.Sprintf("attacking at %.3g", eps), s.classifier, pgd).Run(ctx, s.session, s.images.Select(open))
	if err != nil {
		return err
	}
	for j, i := range open {
		if outcome.LeastMargins[j] <= 0 {
			s.broken[i] = eps
		} else {
			s.unbroken[i] = eps
		}
	}
	return nil
}

// where lists the images that pass a test.
func (s *sweep) where(test func(i int) bool) (images []int) {
	for i := range s.radii {
		if test(i) {
			images = append(images, i)
		}
	}
	return images
}
