package attacks

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// Each rule is written out here as its paper gives it, for three steps of two copies in L2.
func TestCopiesFollowTheirRules(t *testing.T) {
	const eps, steps, copies, height, width = 2.0, 3, 2, 5, 4
	pixel := eps / math.Sqrt(3*height*width)
	for name, usual := range map[string]struct{ decay, reach float64 }{"admix": {1, 1}, "ssm": {1, 1}, "pgn": {1, 1}, "mef": {0.5, 2}} {
		for _, target := range []string{"", "1"} {
			testkit.Run(t, func(s *torch.Session) {
				f, _, clean, y := residualProblem(t, s, 4, 2, 3, height, width)
				g := func(x *torch.Tensor) *torch.Tensor {
					x = x.Variable()
					if target != "" {
						return torch.Grad(f(x).CrossEntropy(y.ZerosLike().Add(1)).Sum().Neg(), x)[0]
					}
					return torch.Grad(f(x).CrossEntropy(y).Sum(), x)[0]
				}
				hat := func(g *torch.Tensor) *torch.Tensor { return g.Div(perImage(g.Abs().Mean(1, 2, 3))) }
				uniform := func(r float64) *torch.Tensor { return s.Rand(clean.Shape()...).Sub(0.5).Mul(2 * r) }
				shifts := []*torch.Tensor{clean.ZerosLike(), clean.ZerosLike()}
				rule := map[string]func(x *torch.Tensor, k int) *torch.Tensor{
					"admix": func(x *torch.Tensor, _ int) *torch.Tensor {
						mixed, sum := x.AddScaled(s.Call("flip", clean, []int{0})[0], 0.2), x.ZerosLike()
						for i := range 5 {
							sum = sum.Add(g(mixed.Div(1 << i)).Div(1 << i))
						}
						return sum
					},
					"ssm": func(x *torch.Tensor, _ int) *torch.Tensor {
						noisy := x.AddScaled(s.Randn(x.Shape()...), pixel)
						return g(scaleWaves(noisy, uniform(0.5).Add(1)))
					},
					"pgn": func(x *torch.Tensor, _ int) *torch.Tensor {
						near := x.Add(uniform(3 * pixel))
						return g(near).Add(g(near.AddScaled(hat(g(near)), -pixel/steps)))
					},
					"mef": func(x *torch.Tensor, k int) *torch.Tensor {
						gradient := g(x.Add(uniform(2*pixel)).AddScaled(shifts[k], 0.15*pixel))
						shifts[k] = hat(gradient).Sub(shifts[k].Mul(0.9))
						return gradient
					},
				}[name]
				s.Seed(1)
				x, m := clean, clean.ZerosLike()
				for range steps {
					m = m.Mul(usual.decay).Add(hat(rule(x, 0).Add(rule(x, 1))))
					x = Ball{L2, eps}.Project(x.AddScaled(L2.Direction(m), usual.reach*eps/steps), clean)
				}
				c := within(name, L2, eps)
				c.Steps, c.TargetClass, c.Options = steps, target, c.Options.With("copies", copies)
				s.Seed(1)
				same(t, name, build(t, c).Perturb(f, clean, y).Images, x, 1e-4)
			})
		}
	}
}

// scaleWaves scales x's share of each cosine wave, one wave at a time.
func scaleWaves(x, scales *torch.Tensor) *torch.Tensor {
	height, width, sum := x.Shape()[2], x.Shape()[3], x.ZerosLike()
	for k := range height * width {
		values := make([]float32, height*width)
		for i := range values {
			values[i] = float32(math.Cos(math.Pi*float64(k/width*(2*(i/width)+1))/float64(2*height)) *
				math.Cos(math.Pi*float64(k%width*(2*(i%width)+1))/float64(2*width)))
		}
		wave := torch.New(x.Session(), values, height, width)
		share := x.Mul(wave).Sum(2, 3).Div(wave.Square().Sum()).Mul(scales.Flatten(2).Select(2, k))
		sum = sum.Add(share.Unsqueeze(2).Unsqueeze(3).Mul(wave))
	}
	return sum
}

func TestUnturnedLayoutsShuffleAtMostNineBlocks(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const height, width = 20, 30
		random, x, moved := rand.New(rand.NewPCG(1, 0)), s.Arange(height*width).To(torch.Float32).Reshape(1, 1, height, width), 0
		for range 20 {
			sources, shifts := torch.Values[int](drawLayout(random, height, width, 0).apply(x)), map[int]int{}
			for pixel, source := range sources {
				shifts[source-pixel]++
			}
			if slices.Sort(sources); !slices.Equal(sources, torch.Values[int](x)) || len(shifts) > 9 {
				t.Fatalf("the pixels are no permutation by blocks: %v", shifts)
			}
			moved += height*width - shifts[0]
		}
		if moved < 20*height*width*3/4 { // A block stays only if both it and its strip do.
			t.Errorf("only %d pixels moved", moved)
		}
	})
}

// Bilinear interpolation is exact on ramps, so away from the edges a turned pair of them has each pixel's source.
func TestLayoutsTurnRigidlyByUpToTheAngle(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const height, width, most = 60, 45, 0.4
		ones := s.Full(torch.Float32, 1, 1, 1, height, width)
		x := torch.Cat(1, ones.Mul(s.Arange(height).Unsqueeze(1)), ones.Mul(s.Arange(width)), ones)
		random, widest := rand.New(rand.NewPCG(1, 0)), 0.0
		for range 20 {
			out := torch.Values[float64](drawLayout(random, height, width, most).apply(x))
			rows, columns, filled, rigid := out, out[height*width:], out[2*height*width:], 0
			for i := range height*width - 1 {
				if down, right := rows[i+1]-rows[i], columns[i+1]-columns[i]; min(filled[i], filled[i+1]) > 0.99999 && math.Abs(math.Hypot(down, right)-1) < 1e-4 {
					rigid, widest = rigid+1, max(widest, math.Abs(math.Atan2(down, right)))
				}
			}
			if rigid < height*width/2 || slices.Min(filled) != 0 {
				t.Fatalf("%d pixels turned rigidly, and the darkest is %g", rigid, slices.Min(filled))
			}
		}
		testkit.Near(t, "the widest angle", widest, most-0.02, 0.021)
	})
}

func TestRotationsByRightAnglesOnlyMovePixels(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Rand(2, 3, 7, 7)
		for quarters := -1; quarters <= 2; quarters++ {
			want := s.Call("rot90", x, -quarters, []int{2, 3})[0]
			same(t, "the image", rotation(7, 7, float64(quarters)*math.Pi/2).apply(x), want, 1e-5)
		}
	})
}

// Of the 31 operators, seven divide the image, and the identity, the flips, the rolls and three rotations keep its values.
func TestTheOperatorsOfOPSAreDrawnEvenly(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const draws = 3100
		random, x, bySum := rand.New(rand.NewPCG(1, 0)), s.Rand(1, 1, 32, 32), map[float64]float64{}
		for range draws {
			s.Do(func() { bySum[math.Round(1e4*x.Sum().Div(drawOperator(random, x)(x).Sum()).Item())/1e4]++ })
		}
		testkit.Near(t, "those that keep the values", bySum[1], 800, 75)
		for divisor := 2.0; divisor <= 8; divisor++ {
			testkit.Near(t, "those that divide", bySum[divisor], 100, 35)
		}
	})
}

func TestNoiseSpendsItsBudgetInAnyDirection(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Full(torch.Float32, 0.5, 4000, 3, 2, 2)
		for _, norm := range []Norm{L2, Linf} {
			delta := build(t, within("noise", norm, 0.1)).Perturb(nil, x, nil).Images.Sub(x)
			testkit.Near(t, "the least size", norm.Of(delta).Min().Item(), 0.1, 1e-6)
			testkit.Near(t, "the largest mean", delta.Mean(0).Abs().Max().Item(), 0, 0.006)
		}
	})
}

// Linear interpolation is exact on a ramp, so a zoomed ramp has each pixel's source.
func TestZoomingScalesALineAboutItsPlace(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		ramp := s.Arange(8).Add(0.5).Unsqueeze(1)
		for _, c := range []struct {
			scale, place float64
			want         []float64 // of the pixels 2 to 5
		}{{1, 0.3, []float64{2.5, 3.5, 4.5, 5.5}}, {2, 0, []float64{1.25, 1.75, 2.25, 2.75}}, {2, 1, []float64{5.25, 5.75, 6.25, 6.75}}} {
			matrix := zooming(8, s.Full(torch.Float32, c.scale, 1, 1), s.Full(torch.Float32, c.place, 1, 1))
			testkit.AllNear(t, "the ramp", matrix.MatMul(ramp).Flatten(0).Slice(0, 2, 6), c.want, 1e-5)
		}
		halved := zooming(8, s.Full(torch.Float32, 0.5, 1, 1), s.Full(torch.Float32, 0.5, 1, 1))
		testkit.AllNear(t, "the halved ramp", halved.MatMul(ramp).Flatten(0).Slice(0, 3, 5), []float64{3, 5}, 1e-5)
		uneven := zooming(9, s.Full(torch.Float32, 0.7, 1, 1), s.Full(torch.Float32, 0.5, 1, 1))
		testkit.AllNear(t, "a constant line", uneven.Sum(1).Slice(0, 3, 6), []float64{1, 1, 1}, 1e-5)
		testkit.AllNear(t, "the padding", halved.Sum(1).Slice(0, 0, 1), []float64{0}, 0)
	})
}
