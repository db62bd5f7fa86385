package attacks

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func TestPassesCountGradientsAndQueries(t *testing.T) {
	exhaustive := func(name string) Settings { return Settings{Name: name, Eps: &Size{Value: 1}, Exhaustive: true} }
	for want, c := range map[float64]Settings{
		1: {}, 1 + 2*15: within("pgd", L2, 1), 1 + 2*75: within("si", L2, 1), 2 + 31*25: {Name: "spatial"},
		2 + 5000: exhaustive("square"), 2 + 0.4*5000: within("square", L2, 1),
		2 + 2*100 + 2*900 + 3*900 + 5000 + 3*100: exhaustive("auto"),
	} {
		testkit.Near(t, c.String(), c.Passes(), want, 1e-9)
	}
}

func TestProgressFollowsTheWorkWithinABatch(t *testing.T) {
	exhaustive, restarted := within("auto", Linf, 0.02), within("pgd", Linf, 0.02)
	exhaustive.Exhaustive, restarted.Restarts = true, 3
	for _, c := range []Settings{exhaustive, within("auto", Linf, 0.02), restarted, {Name: "spatial"}, {Name: "lambda", Options: option.Values{"lambda": 1}}} {
		testkit.Run(t, func(s *torch.Session) {
			network, x, y := problem(s, 20, 4)
			var shown float64
			var shares, work []float64
			f := func(x *torch.Tensor) *torch.Tensor {
				shown += float64(x.Len())
				return network(x)
			}
			Follow(brief(t, c), f, Defence{}, x, y, func(share float64) { shares, work = append(shares, share), append(work, shown) })
			if len(shares) < 5 || !slices.IsSorted(shares) || shares[len(shares)-1] < 0.9 {
				t.Fatalf("%v reports %v", c, shares)
			}
			for i, share := range shares {
				// A search that drops images cannot know how many more it will break, so it may lag.
				if ahead := share - work[i]/shown; ahead > 0.15 || ahead < -0.15 && (c.Exhaustive || c.Name != "auto") {
					t.Errorf("%v reports %g at %g of its work", c, share, work[i]/shown)
				}
			}
		})
	}
}

func TestProgressCountsEachDrawOfAQuery(t *testing.T) {
	for _, name := range []string{"square", "gfcs"} {
		testkit.Run(t, func(s *torch.Session) {
			f, x, y := problem(s, 20, 4)
			c := within(name, L2, 0.1)
			c.Queries = 400
			attack, err := c.Build(Units{})
			testkit.OK(t, err)
			var last float64
			Follow(attack, f, Defence{Draws: 10, Substitute: f}, x, y, func(share float64) { last = share })
			testkit.Near(t, name+"'s last share", last, 1, 0.05)
		})
	}
}
