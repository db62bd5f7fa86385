package bounds

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// The bracket's size. Bisection attacks each image at three of seven budgets.
const (
	bracketImages = 500
	bracketSteps  = 10
)

var bracketMultiples = []float64{1. / 16, 1. / 8, 1. / 4, 1. / 2, 1, 2, 4} // of the attack's ε

// certifiedRadius is the budget in pixels below which an image keeps its label.
// The difference of two logits moves by at most √2·L times the L2 length of the
// normalised perturbation.
func (r *run) certifiedRadius(margin, lnL float64, norm attacks.Norm) float64 {
	if margin <= 0 {
		return 0
	}
	return math.Exp(ln(margin) - lnL - ln(math.Sqrt2*inL2(norm, r.scale.budget(1), number.Product(r.scale.shape))))
}

// bracket encloses the robust accuracy of some test images. Without an attack,
// ball.Eps is zero and the upper side is the clean accuracy.
func (r *run) bracket(ctx context.Context, ball attacks.Ball, lnL float64, clean, robust splits) (*Bracket, error) {
	split, images, margins, attacked := "test", r.Test, clean.test, robust.test
	if images == nil {
		split, images, margins, attacked = "train", r.Train, clean.train, robust.train
	}
	positions := number.Spread(images.Len(), bracketImages)

	// Past the width of the whole pixel box, a larger budget changes nothing.
	widest := ball.Norm.Of(r.session.Full(torch.Float64, 1, 1, images.Shape.Size())).Item()
	useless := func(eps float64) bool { return !(eps > 0 && eps <= widest) }
	budgets := slices.DeleteFunc(each(bracketMultiples, func(k float64) float64 { return k * ball.Eps }), useless)

	broken := make([]float64, len(margins)) // the least budget at which each image is known to fall
	for i, margin := range margins {
		switch {
		case margin <= 0:
		case attacked != nil && attacked[i] <= 0:
			broken[i] = ball.Eps
		default:
			broken[i] = math.Inf(1)
		}
	}
	if err := r.bisect(ctx, images, positions, ball.Norm, budgets, broken); err != nil {
		return nil, err
	}

	proofs := proofs{
		images: images.Select(positions), norm: ball.Norm, broken: each(positions, func(i int) float64 { return broken[i] }),
		radii: each(positions, func(i int) float64 { return r.certifiedRadius(margins[i], lnL, ball.Norm) }),
	}
	lipschitz := sorted(proofs.radii).above(0)
	for p := 0; p <= 100; p += 10 {
		budgets = append(budgets, lipschitz.percentile(p))
	}
	budgets = append(budgets, lipschitz.percentile(0)/2)
	if ball.Eps == 0 && certify.Check(r.Model.Architecture) == nil { // Bound propagation reaches far past the Lipschitz radii.
		ball.Eps = widest / 256
		budgets = append(budgets, each(bracketMultiples, func(k float64) float64 { return k * ball.Eps })...)
	}
	budgets = slices.Compact(sorted(slices.DeleteFunc(budgets, useless)))
	methods, err := r.propagate(ctx, proofs, budgets, ball.Eps)
	if err != nil {
		return nil, err
	}
	radii, falls := sorted(proofs.radii), sorted(proofs.broken)
	b := &Bracket{Norm: ball.Norm, Split: split, N: len(positions), Accuracy: falls.shareAbove(0), Methods: append([]string{"lipschitz"}, methods...)}
	b.Points = each(budgets, func(eps float64) Point {
		return Point{Eps: eps, Certified: radii.shareAbove(eps), Attacked: falls.shareAbove(eps)}
	})
	return b, nil
}

// bisect lowers broken[i], for the images at the given positions, to the least
// of the rising budgets at which PGD turns out to break that image.
func (r *run) bisect(ctx context.Context, images *data.Images, positions []int, norm attacks.Norm, budgets, broken []float64) error {
	if len(positions) == 0 || len(budgets) == 0 {
		return nil
	}
	middle := len(budgets) / 2
	eps := budgets[middle]
	if standing := slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return broken[i] <= eps }); len(standing) > 0 {
		pgd, err := attacks.Settings{Name: "pgd", Norm: norm, Eps: &attacks.Size{Value: eps}, Steps: bracketSteps}.Build(r.Units)
		if err != nil {
			return err
		}
		outcome, err := r.pass(fmt.Sprintf("bracket at %.3g", eps), r.classifier, pgd).Run(ctx, r.session, images.Select(standing))
		if err != nil {
			return err
		}
		for j, i := range standing {
			if outcome.LeastMargins[j] <= 0 {
				broken[i] = eps
			}
		}
	}
	var fallen, standing []int
	for _, i := range positions {
		if broken[i] <= eps {
			fallen = append(fallen, i)
		} else {
			standing = append(standing, i)
		}
	}
	if err := r.bisect(ctx, images, fallen, norm, budgets[:middle], broken); err != nil {
		return err
	}
	return r.bisect(ctx, images, standing, norm, budgets[middle+1:], broken)
}
