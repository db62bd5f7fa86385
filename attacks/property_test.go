package attacks

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

var combinations = []string{"ni+vmi+di+ti+si", "ni+di+bsr+admix+sgm", "ssm+pgn", "ti+sgm+mef+ilpd", "ws+lgv+ilpd+bpa+ops"}

// eachBounded runs a test for every norm-bounded attack in each norm that it takes.
func eachBounded(t *testing.T, test func(t *testing.T, c Settings)) {
	for _, name := range append(Names(), combinations...) {
		for _, norm := range []Norm{L1, L2, Linf} {
			if c := within(name, norm, 0.05); c.Validate() == nil && name != "game" && name != "gfcs" { // They have their own tests.
				t.Run(name+"/"+string(norm), func(t *testing.T) { test(t, c) })
			}
		}
	}
}

// A trial is a random problem, and the settings that vary with it.
type trial struct {
	seed, classes int
	shape         []int
	eps           float64
	vary          bool
}

var trials = rapid.Custom(func(t *rapid.T) trial {
	side := rapid.IntRange(1, 9)
	return trial{
		seed: rapid.Int().Draw(t, "seed"), classes: rapid.IntRange(2, 5).Draw(t, "classes"),
		shape: []int{rapid.IntRange(1, 4).Draw(t, "n"), rapid.SampledFrom([]int{1, 3}).Draw(t, "channels"), side.Draw(t, "height"), side.Draw(t, "width")},
		eps:   rapid.SampledFrom([]float64{0, 1e-4, 0.03, 0.3, 1}).Draw(t, "eps"), vary: rapid.Bool().Draw(t, "vary"),
	}
})

func TestEveryAttackKeepsItsPromises(t *testing.T) {
	cases := []trial{
		{classes: 2, shape: []int{3, 3, 6, 6}, eps: 0.03},  // two classes
		{classes: 10, shape: []int{3, 1, 7, 5}, eps: 0.03}, // grey
		{classes: 4, shape: []int{1, 3, 6, 6}, eps: 0.03},  // a batch of one
		{classes: 3, shape: []int{3, 3, 6, 6}, eps: 0, vary: true},
		{classes: 3, shape: []int{2, 1, 1, 1}, eps: 1, vary: true},
	}
	for seed := range 8 {
		cases = append(cases, trials.Example(seed))
	}
	eachBounded(t, func(t *testing.T, c Settings) {
		for _, p := range cases {
			testkit.Run(t, func(s *torch.Session) { checkPromises(t, s, c, p) })
		}
	})
}

func checkPromises(t *testing.T, s *torch.Session, c Settings, p trial) {
	if c.Eps = (&Size{Value: p.eps}); p.vary && c.Takes("restarts") {
		c.Restarts, c.Exhaustive = 2, true
	}
	s.Seed(p.seed)
	x := s.Rand(p.shape...).Mul(1.4).Sub(0.2).Clamp(0, 1) // some pixels at each end
	f, network, _, _ := residualProblem(t, s, p.classes, p.shape...)
	y := f(x).ArgMax(1)
	before, attack := x.Clone(), inside(t, brief(t, c), network)
	s.Seed(1)
	result := attack.Perturb(f, x, y)

	if size := c.Norm.Of(result.Images.Sub(x)).Max().Item(); !(size <= p.eps*(1+1e-5)+1e-6) || p.eps == 0 && size != 0 {
		t.Errorf("%+v: moved an image by %g", p, size)
	}
	if low, high := result.Images.Min().Item(), result.Images.Max().Item(); !(low >= 0 && high <= 1) {
		t.Errorf("%+v: pixels run from %g to %g", p, low, high)
	}
	if got := attack.(Bounded).Budget(); got != (Ball{c.Norm, p.eps}) {
		t.Errorf("%+v: budget %v", p, got)
	}
	same(t, "the clean images", x, before, 0)
	s.Seed(1)
	same(t, "a second run", attack.Perturb(f, x, y).Images, result.Images, 0)
}

func TestZeroGradientsAreCountedAndGiveNoNaN(t *testing.T) {
	eachBounded(t, func(t *testing.T, c Settings) {
		testkit.Run(t, func(s *torch.Session) {
			smooth, network, x, _ := residualProblem(t, s, 5, 3, 3, 6, 6)
			bias := torch.New(s, []float32{5, 4, 3, 2, 1})
			f := func(x *torch.Tensor) *torch.Tensor { return smooth(x).Mul(0).Add(bias) }
			result := inside(t, brief(t, c), network).Perturb(f, x, s.Full(torch.Int64, 0, 3))
			if c.Name != "noise" {
				same(t, "images", result.Images, x, 0)
			}
			if (c.NeedsGradients() || c.IsSuite()) && count(result.ZeroGradient) != 3 {
				t.Errorf("%d zero gradients, want 3", count(result.ZeroGradient))
			}
		})
	})
}

func TestTinyGradientsGiveAFullStep(t *testing.T) {
	eachBounded(t, func(t *testing.T, c Settings) {
		testkit.Run(t, func(s *torch.Session) {
			f, network, x, y := residualProblem(t, s, 2, 3, 3, 6, 6)
			if c.Exhaustive = true; c.Takes("step_size") { // Steps that wander would end short of ε.
				c.StepSize = c.Eps
			}
			result := inside(t, brief(t, c), network).Perturb(times(f, 1e-30), x, y)
			if !c.NeedsGradients() && !c.IsSuite() {
				return // it takes none, and must only not fail
			}
			if size := c.Norm.Of(result.Images.Sub(x)).Min().Item(); size < 0.99*c.Eps.Value || count(result.ZeroGradient) > 0 {
				t.Errorf("moved by %g of %v, with %d zero gradients", size, c.Eps, count(result.ZeroGradient))
			}
		})
	})
}

func TestRandomStartsAreUniform(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n, eps = 20000, 0.25
		clean := s.Full(torch.Float32, 0.5, n, 3, 1, 1)
		for _, norm := range []Norm{L1, L2, Linf} {
			delta := Ball{norm, eps}.Sample(clean).Sub(clean)
			for _, share := range []float64{0.5, 0.8, 1} { // a ball's volume goes as its radius cubed
				inside := float64(count(norm.Of(delta).Le(share*eps+1e-6))) / n
				testkit.Near(t, string(norm)+" share", inside, share*share*share, 0.012)
			}
			testkit.AllNear(t, "mean", delta.Mean(0), []float64{0, 0, 0}, 0.004)
		}
	})
}
