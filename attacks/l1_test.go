package attacks

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// mostGain is the largest ⟨w, δ⟩ over the L1 ball within [0,1]: a knapsack, filled in order of |w|.
func mostGain(w, x []float64, eps float64) (gain float64) {
	order := make([]int, len(w))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(math.Abs(w[j]), math.Abs(w[i])) })
	for _, i := range order {
		move := min(eps, x[i])
		if w[i] > 0 {
			move = min(eps, 1-x[i])
		}
		gain, eps = gain+move*math.Abs(w[i]), eps-move
	}
	return gain
}

// A point p of a convex set is the nearest to u if no point of the set lies further along u − p.
func TestL1ProjectionIsTheNearestPoint(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, eps := range []float64{0, 0.01, 1, 5, 100} {
			clean := s.Rand(20, 2, 3, 4).Mul(1.4).Sub(0.2).Clamp(0, 1)
			u := clean.Add(s.Randn(20, 2, 3, 4).Mul(4).Round().Div(4).Mul(s.Rand(20, 1, 1, 1))) // with ties and zeros
			p := Ball{L1, eps}.Project(u, clean)
			if size := L1.Of(p.Sub(clean)).Max().Item(); size > eps+1e-5 {
				t.Errorf("moved by %g of %g", size, eps)
			}
			for i, along := range torch.Values[float64](dot(u.Sub(p), p.Sub(clean))) {
				testkit.Near(t, "gain", along, mostGain(torch.Values[float64](u.Sub(p).Select(0, i)), torch.Values[float64](clean.Select(0, i)), eps), 1e-4)
			}
		}
	})
}

func TestL1FindsTheWorstCaseOfALinearModel(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const eps = 3
		w, x := s.Randn(1, 192).Mul(8).Round().Div(8), s.Rand(10, 3, 8, 8).Mul(1.4).Sub(0.2).Clamp(0, 1)
		f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Linear(w, nil).Pad(1, 0) }
		for name, share := range map[string]float64{"fgm": 1e-5, "pgd": 0.03} {
			gains := f(build(t, within(name, L1, eps)).Perturb(f, x, s.Full(torch.Int64, 0, 10)).Images).Sub(f(x)).Select(1, 1)
			for i, gain := range torch.Values[float64](gains) {
				most := mostGain(torch.Values[float64](w), torch.Values[float64](x.Select(0, i)), eps)
				testkit.Near(t, name+"'s gain", gain, most, share*most)
			}
		}
		testkit.AllNear(t, "direction", L1.Direction(torch.New(s, []float32{1, -3, 3, 2}, 1, 1, 1, 4)), []float64{0, -0.5, 0.5, 0}, 0)
	})
}
