package attacks

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// A linear model's margin can fall by ε times the dual norm of its weights, and no more.
func TestTheWorstCaseOfALinearModelIsFound(t *testing.T) {
	for norm, dual := range map[Norm]float64{L2: 2, Linf: 1} {
		for _, name := range []string{"fgm", "pgd", "mi", "ni", "apgd-ce", "apgd-t", "fab-t"} {
			for _, scale := range []float64{1, 12} { // at 12, the softmax rounds to 1
				testkit.Run(t, func(s *torch.Session) {
					weights, x := s.Randn(2, 48).Mul(scale/3), s.Rand(100, 3, 4, 4).Mul(0.5).Add(0.25)
					f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Sub(0.5).Linear(weights, nil) }
					y, c := f(x).ArgMax(1), within(name, norm, map[Norm]float64{L2: 0.1, Linf: 0.02}[norm])
					worst := Margin(f(x), y).Sub(weights.Select(0, 0).Sub(weights.Select(0, 1)).Norm(dual).Mul(c.Eps.Value))
					want := count(worst.Gt(0))
					if got := standing(f, build(t, c).Perturb(f, x, y).Images, y); got != want || want < 20 || want > 80 {
						t.Errorf("%v leaves %d unbroken, and the worst case %d", c, got, want)
					}
					c.Exhaustive = true
					same(t, c.String(), Margin(f(build(t, c).Perturb(f, x, y).Images), y), worst, 1e-4*scale)
				})
			}
		}
	}
}

func TestCrossEntropyKeepsItsGradientAtLargeMargins(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		logits, y := s.Randn(6, 4).Mul(3), s.RandInt(4, 6)
		same(t, "loss", crossEntropy(logits, y), logits.CrossEntropy(y), 1e-5)
		sure := torch.New(s, []float32{30, 0}, 1, 2).Variable()
		gradient := torch.Grad(crossEntropy(sure, s.Arange(1)).Sum(), sure)[0]
		testkit.AllNear(t, "gradient", gradient, []float64{-9.357623e-14, 9.357623e-14}, 1e-19) // e⁻³⁰
	})
}

func TestLogitRatio(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		logits := torch.New(s, []float32{1, 9, 2, 7, 4, 3, 3, 3, 3, 3}, 2, 5)
		got := logitRatio(logits, torch.New(s, []int{1, 1}), torch.New(s, []int{4, 4}))
		testkit.AllNear(t, "ratio", got, []float64{(4.0 - 9) / (9 - (4+2)/2), 0}, 1e-6)
	})
}

func TestCheckpointsAreThePapers(t *testing.T) {
	if got, want := slices.Sorted(maps.Keys(checkpoints(100))), []int{22, 41, 57, 70, 80, 87, 93, 99}; !slices.Equal(got, want) {
		t.Errorf("checkpoints %v, want %v", got, want)
	}
}

// The check is by bisection on the size of the step, which needs no slope.
func TestStepToAPlaneIsTheShortestInTheBox(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n = 60
		x, normal := s.Rand(n, 2, 3, 3).Mul(1.4).Sub(0.2).Clamp(0, 1), s.Randn(n, 2, 3, 3).Mul(s.Rand(n, 2, 3, 3).Gt(0.2))
		gap := s.Randn(n).Mul(4) // some planes miss the box
		for _, norm := range []Norm{L2, Linf} {
			way := normal.Mul(perImage(gap.Sign()))
			if norm == Linf {
				way = way.Sign()
			}
			low, high, want := gap.ZerosLike(), gap.ZerosLike().Add(1e5), x
			for range 60 {
				middle := low.Add(high).Div(2)
				want = x.Add(way.Mul(perImage(middle))).Clamp(0, 1).Sub(x)
				short := dot(normal, want).Abs().Lt(gap.Abs())
				low, high = torch.Where(short, middle, low), torch.Where(short, high, middle)
			}
			same(t, string(norm), norm.toPlane(x, normal, gap), want, 2e-3)
		}
	})
}

func TestFallenImagesTakeNoMoreWork(t *testing.T) {
	for _, name := range []string{"apgd-ce", "apgd-t", "fab-t", "square", "auto"} {
		testkit.Run(t, func(s *torch.Session) {
			network, x, y := problem(s, 30, 4)
			var shown []int
			f := func(x *torch.Tensor) *torch.Tensor {
				shown = append(shown, x.Len())
				return network(x)
			}
			c := within(name, Linf, 0.02)
			left := standing(network, brief(t, c).Perturb(f, x, y).Images, y)
			if last := shown[len(shown)-1]; !slices.IsSortedFunc(shown, func(a, b int) int { return b - a }) || last == 30 || last < left {
				t.Errorf("%s left %d unbroken, and showed the model batches of %v", name, left, shown)
			}

			shown = nil
			same(t, "images that were wrong when clean", brief(t, c).Perturb(f, x, network(x).Neg().ArgMax(1)).Images, x, 0)
			if len(shown) != 1 {
				t.Errorf("%s showed the model %v, though all had broken", name, shown)
			}

			shown, c.Exhaustive = nil, true
			if brief(t, c).Perturb(f, x, y); slices.Min(shown) != 30 {
				t.Errorf("exhaustive %s showed the model batches of %v", name, shown)
			}
		})
	}
}

func TestExhaustiveAttacksReportTheLeastMarginTheySaw(t *testing.T) {
	for _, name := range []string{"pgd", "mi", "apgd-ce", "apgd-t", "fab-t", "square", "auto", "auto-fast"} {
		testkit.Run(t, func(s *torch.Session) {
			network, x, y := problem(s, 8, 4)
			c, want := within(name, L2, 0.3), Margin(network(x), y)
			f := func(shown *torch.Tensor) *torch.Tensor {
				for at := 0; at < shown.Len(); at += x.Len() { // Square may show several candidates.
					one := shown.Slice(0, at, at+x.Len()).Detach()
					inside := L2.Of(one.Sub(x)).Le(0.3 + 1e-6)
					want.Set(want.Minimum(torch.Where(inside, Margin(network(one), y), want)))
				}
				return network(shown)
			}
			c.Exhaustive = true
			result := brief(t, c).Perturb(f, x, y)
			same(t, name, result.LeastMargin, want, 1e-6)
		})
	}
}

func TestNoAttackStallsOnScaledLogits(t *testing.T) {
	eachBounded(t, func(t *testing.T, c Settings) {
		if c.IsQuery() && !c.Takes("steps") { // It sees only labels.
			return
		}
		testkit.Run(t, func(s *torch.Session) {
			f, network, x, y := residualProblem(t, s, 2, 20, 3, 6, 6)
			c.Exhaustive = true
			attack := inside(t, brief(t, c), network)
			drop := func(scale float64) float64 {
				s.Seed(1)
				result := attack.Perturb(times(f, scale), x, y)
				if result.ZeroGradient != nil && count(result.ZeroGradient) > 0 {
					t.Errorf("%d zero gradients at a scale of %g", count(result.ZeroGradient), scale)
				}
				return Margin(f(x), y).Sub(Margin(f(result.Images), y)).Mean().Item()
			}
			if plain, scaled := drop(1), drop(1e5); !(scaled > plain-0.3*math.Abs(plain)) {
				t.Errorf("the margins fall by %g, and by %g with scaled logits", plain, scaled)
			}
		})
	})
}

// On a linear model of two classes, every loss has the same worst case.
func TestEveryLossFindsTheWorstCaseAtLargeMargins(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		weights, x := s.Randn(2, 12), s.Rand(10, 3, 2, 2).Mul(0.5).Add(0.25)
		f := func(x *torch.Tensor) *torch.Tensor {
			return x.Flatten(1).Linear(weights, torch.New(s, []float32{20, 0})).Mul(100)
		}
		up := weights.Select(0, 1).Sub(weights.Select(0, 0)).Reshape(1, 3, 2, 2)
		y := s.Full(torch.Int64, 0, 10)
		for _, c := range []Settings{{}, {Loss: "kl"}, {Loss: "margin"}, {TargetClass: "1"}, {TargetClass: "0"}} {
			c.Name, c.Norm, c.Eps = "pgd", Linf, &Size{Value: 0.1}
			want := x.AddScaled(up.Sign(), map[bool]float64{false: 0.1, true: -0.1}[c.TargetClass == "0"])
			same(t, c.String()+c.Loss, build(t, c).Perturb(f, x, y).Images, want, 1e-6)
		}
		// Past the boundary the loss is linear, so the λ-optimal δ is its gradient over λ, if that is worth the penalty.
		f = func(x *torch.Tensor) *torch.Tensor {
			return x.Flatten(1).Sub(0.5).Sum(1).Sub(1).Mul(200).Unsqueeze(1).Pad(1, 0)
		}
		x = x.ZerosLike().Add(0.5)
		same(t, "a small λ", build(t, Settings{Name: "lambda", Options: option.Values{"lambda": 800}}).Perturb(f, x, y).Images, x.Add(0.25), 1e-5)
		same(t, "a large λ", build(t, Settings{Name: "lambda", Options: option.Values{"lambda": 2000}}).Perturb(f, x, y).Images, x, 0)
	})
}

func TestRestartsKeepEachImagesBestRun(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y := problem(s, 20, 4)
		c := within("fgm", Linf, 0.2)
		c.RandomStart = true
		s.Seed(1)
		margins := func() *torch.Tensor { return Margin(f(build(t, c).Perturb(f, x, y).Images), y) }
		want := margins().Minimum(margins()).Minimum(margins())
		s.Seed(1)
		c.Restarts = 3
		same(t, "margins", margins(), want, 0)
	})
}

func TestTargetedAttacksReachTheirTargets(t *testing.T) {
	for _, target := range []string{"2", "random", "least-likely"} {
		for _, loss := range []string{"ce", "margin"} {
			testkit.Run(t, func(s *torch.Session) {
				f, x, y := problem(s, 40, 4)
				c := within("pgd", Linf, 0.3)
				c.TargetClass, c.Loss, c.Restarts = target, loss, 2
				result := build(t, c).Perturb(f, x, y)
				same(t, "predictions", f(result.Images).ArgMax(1), result.Targets, 0)
				switch target {
				case "2":
					same(t, "targets", result.Targets, s.Full(torch.Int64, 2, 40), 0)
				case "least-likely":
					same(t, "targets", result.Targets, f(x).Neg().ArgMax(1), 0)
				default:
					if count(result.Targets.Eq(y)) > 0 || result.Targets.Min().Item() != 0 || result.Targets.Max().Item() != 3 {
						t.Errorf("random targets %v for labels %v", torch.Values[int](result.Targets), torch.Values[int](y))
					}
				}
			})
		}
	}
}

func TestMarginLossStepsTowardsTheRunnerUp(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		weights, x := s.Randn(5, 12), s.Full(torch.Float32, 0.5, 1, 3, 2, 2)
		bias := torch.New(s, []float32{0, 0.1, 0.5, 0.2, 0.3})
		f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Sub(0.5).Linear(weights, bias) }
		c := within("fgm", Linf, 0.1)
		c.Loss = "margin"
		got := build(t, c).Perturb(f, x, torch.New(s, []int{2})).Images
		same(t, "image", got, weights.Select(0, 4).Sub(weights.Select(0, 2)).Sign().Mul(0.1).Add(0.5), 1e-7)
	})
}

// On a linear model the least margin against one rival is that margin less ε‖w_y − w_rival‖.
func TestPolishNearsTheLeastMarginThatTheLogitRatioMisses(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const eps = 0.2
		weights, x := s.Randn(6, 48), s.Rand(20, 3, 4, 4).Mul(0.5).Add(0.25)
		f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Sub(0.5).Linear(weights, nil) }
		y := f(x).ArgMax(1)
		excess := func(stages ...member) float64 {
			z := f(auto{Ball{L2, eps}, Settings{Exhaustive: true}, stages, false}.Perturb(f, x, y).Images)
			rival := logit.Without(z, y).ArgMax(1)
			reach := weights.IndexSelect(0, y).Sub(weights.IndexSelect(0, rival)).Norm(2, 1).Mul(eps)
			return Margin(z, y).Add(lead(f(x), y, rival)).Add(reach).Mean().Item()
		}
		if before, after := excess(apgdTMember), excess(apgdTMember, polishMember); !(before > 0.01 && after < before/10) {
			t.Errorf("the margins are %g above the least after apgd-t, and %g after polish", before, after)
		}
	})
}
