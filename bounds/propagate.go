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
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
)

// bracketCost is the multiply-adds that each of IBP and CROWN may spend on a bracket, by [certify.Method.Cost].
const bracketCost = 4e11

// BracketTrials is the most images, each at one budget, that a bracket tries by IBP or CROWN. The network must pass [certify.Check].
func BracketTrials(method certify.Method, a models.Architecture) int {
	return int(bracketCost / method.Cost(a))
}

// proofs is what is known of the bracket's images.
type proofs struct {
	images *data.Images
	norm   attacks.Norm
	radii  []float64 // below which each is certified
	broken []float64 // the least budget at which each is known to fall
}

// propagate raises the radii by IBP and then CROWN, and lists those that it could afford.
// It takes the budgets nearest to a central one first, as those matter most.
func (r *run) propagate(ctx context.Context, p proofs, budgets []float64, centre float64) (used []string, _ error) {
	if err := certify.Check(r.Model.Architecture); err != nil {
		r.bracketNote = fmt.Sprintf("The bracket certifies by the Lipschitz bound alone, as %v.", err)
		return nil, nil
	}
	budgets = slices.SortedStableFunc(slices.Values(budgets), func(a, b float64) int {
		return cmp.Compare(math.Abs(ln(a/centre)), math.Abs(ln(b/centre)))
	})
	var short []string
	for _, method := range []certify.Method{certify.IBP, certify.CROWN} {
		trials := BracketTrials(method, r.Model.Architecture)
		finished, err := r.tryBudgets(ctx, method, p, budgets, trials)
		if err != nil {
			return nil, err
		}
		if trials > 0 {
			used = append(used, string(method))
		}
		if !finished {
			short = append(short, string(method))
		}
	}
	if short != nil {
		r.bracketNote = fmt.Sprintf("The bracket's limit on cost cut %s short, so more may be provable; advgap certify has no such limit.", names.Join(short))
	}
	return used, nil
}

// tryBudgets certifies images at each budget that is still open for them, in at most so many trials of one image.
func (r *run) tryBudgets(ctx context.Context, method certify.Method, p proofs, budgets []float64, trials int) (finished bool, _ error) {
	failed, norm := slices.Clone(p.broken), p.norm
	if norm == attacks.L1 { // Its ball lies within that of L2.
		norm = attacks.L2
	}
	for _, eps := range budgets {
		var open []int
		for i, radius := range p.radii {
			if radius <= eps && eps < failed[i] {
				open = append(open, i)
			}
		}
		if affordable := open[:min(len(open), trials)]; len(affordable) > 0 {
			task := certify.Task{
				Settings: certify.Settings{Method: method, Norm: norm, Eps: &attacks.Size{Value: eps}},
				Name:     fmt.Sprintf("bracket by %s at %.3g", method, eps), Model: r.Model,
			}
			out, err := task.Run(ctx, r.session, p.images.Select(affordable))
			if err != nil {
				return false, err
			}
			for j, i := range affordable {
				if out.Proven[j] {
					p.radii[i] = math.Nextafter(eps, math.Inf(1))
				} else {
					failed[i] = eps
				}
			}
		}
		if trials -= len(open); trials < 0 {
			return false, nil
		}
	}
	return true, nil
}
