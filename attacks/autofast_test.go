package attacks

import (
	"math"
	"testing"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

var budgets = map[Norm]float64{L2: 0.12, Linf: 0.02}

// linearProblem returns a linear model, images away from 0 and 1, its labels for them, and their least margins within
// a ball. Against class j the margin can fall by ε times the dual norm of w_y − w_j, and no more.
func linearProblem(s *torch.Session, n, classes int, b Ball) (f Classifier, x, y, least *torch.Tensor) {
	weights, x := s.Randn(classes, 48), s.Rand(n, 3, 4, 4).Mul(0.5).Add(0.25)
	f = func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Sub(0.5).Linear(weights, nil) }
	y = f(x).ArgMax(1)
	duals := weights.IndexSelect(0, y).Unsqueeze(1).Sub(weights).Norm(map[Norm]float64{L2: 2, Linf: 1}[b.Norm], 2)
	return f, x, y, logit.Without(leadsOver(f(x), y).AddScaled(duals, b.Eps), y).Max(1).Neg()
}

func TestAutoFastBreaksJustTheImagesOfALinearModelThatCanBeBroken(t *testing.T) {
	for norm, eps := range budgets {
		for classes, scale := range map[int]float64{2: 1, 3: 1e6, 10: 1e-6, 100: 1} {
			testkit.Run(t, func(s *torch.Session) {
				c := within("auto-fast", norm, eps/math.Log2(float64(classes)))
				f, x, y, least := linearProblem(s, 60, classes, Ball{norm, c.Eps.Value})
				if robust := count(least.Gt(0)); robust < 10 || robust > 55 {
					t.Fatalf("%d of 60 images are robust, which tests too little", robust)
				}
				examples := build(t, c).Perturb(times(f, scale), x, y).Images
				same(t, c.String(), f(examples).ArgMax(1).Eq(y), least.Gt(0), 0)
			})
		}
	}
}

// The model has no gradient, so Square must go on for as long as it gains.
func TestAutoFastFallsBackOnSquareInBatchesOfAnySize(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		linear, x, y, least := linearProblem(s, 30, 2, Ball{Linf, 0.02})
		f := func(x *torch.Tensor) *torch.Tensor { return linear(x.Detach().Add(x.Mul(0))) }
		attack, alone := build(t, within("auto-fast", Linf, 0.02)), 0
		for i := range y.Len() {
			s.Do(func() {
				x, y := x.Slice(0, i, i+1), y.Slice(0, i, i+1)
				alone += standing(f, attack.Perturb(f, x, y).Images, y)
			})
		}
		result := attack.Perturb(f, x, y)
		// Square's windows reach few of the corners of so small an image, so its own long run is the measure.
		square := standing(f, build(t, within("square", Linf, 0.02)).Perturb(f, x, y).Images, y)
		together := standing(f, result.Images, y)
		robust := count(least.Gt(0))
		if square > 25 || min(alone, together) < robust || max(alone, together) > square+1 {
			t.Errorf("%d images are left one at a time, %d together and %d by square; %d are robust",
				alone, together, square, robust)
		}
		for _, stage := range result.Stages {
			if stage.Name == "square" && count(stage.Removed) < (y.Len()-together)/2 {
				t.Errorf("square is credited with %d of %d images", count(stage.Removed), y.Len()-together)
			}
		}
	})
}

// shown counts the images that an attack shows a model.
func shown(attack Attack, f Classifier, d Defence, x, y *torch.Tensor) (n int, result Result) {
	result = Follow(attack, func(x *torch.Tensor) *torch.Tensor { n += x.Len(); return f(x) }, d, x, y, nil)
	return n, result
}

func TestAutoFastSpendsLittleOnImagesWithNoHope(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y, _ := linearProblem(s, 1, 2, Ball{Linf, 0})
		margin := Margin(f(x), y)
		gradient, _ := Gradient(f, x, func(z *torch.Tensor) *torch.Tensor { return Margin(z, y) })
		radius := margin.Div(L1.Of(gradient)).Item() // at which the image breaks
		cost := func(share float64) int {
			n, _ := shown(build(t, within("auto-fast", Linf, share*radius)), f, Defence{}, x, y)
			return n
		}
		if broken, safe, narrow := cost(2), cost(0.5), cost(0.99); broken > 5 || safe > 200 || narrow < 3*safe {
			t.Errorf("%d images are shown if it breaks, %d if it is safe, and %d if it is close", broken, safe, narrow)
		}
	})
}

func TestSuitesKeepWithinTheirQueries(t *testing.T) {
	for _, name := range []string{"auto", "auto-fast"} {
		testkit.Run(t, func(s *torch.Session) {
			f, x, y, _ := linearProblem(s, 2, 2, Ball{Linf, 0})
			c := within(name, Linf, 0.01)
			cost := func(queries int) int {
				c.Queries, c.Exhaustive = queries, true
				n, _ := shown(build(t, c), f, Defence{}, x, y)
				return n / y.Len()
			}
			if extra := cost(1001) - cost(1); extra < 995 || extra > 1000 {
				t.Errorf("1,000 more queries of %s showed the model %d more images", name, extra)
			}
		})
	}
}

func TestAutoSparesTheImagesThatAreProven(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y, least := linearProblem(s, 20, 2, Ball{Linf, 0.02})
		// Here apgd-ce breaks all that can be broken, so a prover may vouch for the rest.
		d := Defence{Prove: func(_, y *torch.Tensor, _ Ball, _ float64) []bool {
			return torch.Values[bool](y.Ge(0))
		}}
		c := within("auto", Linf, 0.02)
		n, result := shown(build(t, c), f, d, x, y)
		same(t, "robust images", f(result.Images).ArgMax(1).Eq(y), least.Gt(0), 0)
		if most := y.Len() * (apgdCEMember.steps + 2); n > most {
			t.Errorf("the model was shown %d images, and apgd-ce takes %d at most", n, most)
		}

		c.Exhaustive = true
		d.Prove = func(*torch.Tensor, *torch.Tensor, Ball, float64) []bool { panic("the least margins are wanted") }
		shown(brief(t, c), f, d, x, y)
	})
}

func TestAutoFastGivesUpOnNoImageThatHadNoGradient(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		linear, x, y, _ := linearProblem(s, 1, 2, Ball{Linf, 0})
		f := func(x *torch.Tensor) *torch.Tensor { return linear(x.Detach().Add(x.Mul(0))) }
		n, result := shown(build(t, within("auto-fast", Linf, 1e-5)), f, Defence{}, x, y)
		if n < 2064 {
			t.Errorf("the model was shown %d images, fewer than Square's queries", n)
		}
		if last := result.Stages[len(result.Stages)-1].Name; last != "square" {
			t.Errorf("the last stage is %s, which the check for masked gradients would not count", last)
		}
	})
}
