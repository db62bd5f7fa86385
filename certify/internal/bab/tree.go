package bab

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// A tree is a search by branch and bound.
type tree struct {
	goals     []goal
	open      []subdomain
	leaves    []float64 // each goal's least bound over the subdomains that are no longer open
	provesAll bool      // whether bounds are also wanted that do not pass the threshold
}

func newTree(goals ...goal) *tree {
	t := &tree{goals: goals, leaves: slices.Repeat([]float64{math.Inf(1)}, len(goals))}
	for i := range goals {
		t.open = append(t.open, subdomain{goal: i, bound: math.Inf(-1), lead: -math.MaxFloat32})
	}
	return t
}

// take removes the last subdomains, up to a number.
func (t *tree) take(most int) []subdomain {
	start := max(0, len(t.open)-most)
	taken := slices.Clone(t.open[start:])
	t.open = slices.Delete(t.open, start, len(t.open))
	return taken
}

func (t *tree) add(leaves, children []subdomain) {
	for _, d := range leaves {
		t.leaves[d.goal] = min(t.leaves[d.goal], d.bound)
	}
	t.open = append(t.open, children...)
}

// bounds returns what is proven of each goal over the whole region.
func (t *tree) bounds() []float64 {
	bounds := slices.Clone(t.leaves)
	for _, d := range t.open {
		bounds[d.goal] = min(bounds[d.goal], d.bound)
	}
	return bounds
}

// left estimates the share of the search that is still to do.
func (t *tree) left() (share float64) {
	for _, d := range t.open {
		share += math.Ldexp(1, -len(d.splits))
	}
	return share / float64(len(t.goals))
}

// grow bounds and splits subdomains until none is left, the context ends, or there is a counterexample. It goes depth
// first, so that few are open at a time.
func (s *Solver) grow(ctx context.Context, t *tree) {
	s.each(len(s.workers), func(_ *worker, i int) { s.workers[i].focus(t.goals) })
	for round := 0; len(t.open) > 0 && ctx.Err() == nil && !s.refuted(); round++ {
		taken := t.take(lanes * len(s.workers))
		chunks := slices.Collect(slices.Chunk(taken, lanes))
		leaves, children := make([][]subdomain, len(chunks)), make([][]subdomain, len(chunks))
		s.each(len(chunks), func(w *worker, i int) {
			const attackEvery = 32
			leaves[i], children[i] = w.visit(t, chunks[i])
			stalled := slices.ContainsFunc(children[i], func(d subdomain) bool { return d.stalls > 0 })
			if stalled || round%attackEvery == 0 && children[i] != nil { // A relaxation's worst input is a good start.
				w.attack(ctx, 20, 0.25)
			}
		})
		next := slices.Concat(children...) // The worst are taken first, as they are the likeliest to hold a counterexample.
		slices.SortStableFunc(next, func(a, b subdomain) int { return cmp.Compare(b.lead, a.lead) })
		t.add(slices.Concat(leaves...), next)
		s.Subdomains += len(taken)
		s.Progress(s.Subdomains, len(t.open))
	}
	s.refuted()
}

// deepen proves a lower bound on one goal by splitting its worst subdomain again and again, within a budget.
func (w *worker) deepen(ctx context.Context, g goal, subdomains int) float64 {
	t := newTree(g)
	t.provesAll = true
	w.focus(t.goals)
	for ; subdomains > 0 && len(t.open) > 0 && ctx.Err() == nil; subdomains -= lanes {
		slices.SortFunc(t.open, func(a, b subdomain) int { return cmp.Compare(b.bound, a.bound) })
		if t.open[len(t.open)-1].bound >= t.leaves[0] {
			break
		}
		t.add(w.visit(t, t.take(lanes)))
	}
	return t.bounds()[0]
}
