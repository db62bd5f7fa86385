package attacks

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// Each rule is written out here as its paper gives it, for three steps in L2.
func TestTransferPartsFollowTheirRules(t *testing.T) {
	const eps, step, decay = 2.0, 0.5, 0.8
	for _, name := range []string{"mi", "ni", "vmi", "si", "ti", "ni+vmi+ti+si"} {
		testkit.Run(t, func(s *torch.Session) {
			f, clean, y := problem(s, 3, 4)
			c := within(name, L2, eps)
			if c.Steps, c.StepSize = 3, (&Size{Value: step}); c.Takes("momentum") {
				c.Options = c.Options.With("momentum", decay)
			}
			gradient := func(x *torch.Tensor) *torch.Tensor {
				g, _ := Gradient(func(x *torch.Tensor) *torch.Tensor { return x }, x, func(x *torch.Tensor) *torch.Tensor {
					sum := f(x).CrossEntropy(y)
					for i := 1; i < 5 && slices.Contains(strings.Split(c.Name, "+"), "si"); i++ {
						sum = sum.Add(f(x.Div(1 << i)).CrossEntropy(y))
					}
					return sum
				})
				return g
			}
			s.Seed(1)
			x, m, v := clean, clean.ZerosLike(), clean.ZerosLike()
			for range 3 {
				at := x
				if slices.Contains(strings.Split(c.Name, "+"), "ni") {
					at = x.AddScaled(L2.Direction(m), decay*step)
				}
				g := gradient(at).Add(v)
				if slices.Contains(strings.Split(c.Name, "+"), "vmi") {
					v = gradient(at).Neg()
					for range 20 {
						v = v.AddScaled(gradient(at.AddScaled(L2.noise(x), 1.5*eps)), 1.0/20)
					}
				}
				if slices.Contains(strings.Split(c.Name, "+"), "ti") {
					g = blur(g)
				}
				m = m.Mul(momentumOf(c)).Add(g.Div(perImage(g.Abs().Mean(1, 2, 3))))
				x = x.AddScaled(m.Div(perImage(L2.Of(m))), step).Clamp(0, 1)
			}
			s.Seed(1)
			same(t, name, build(t, c).Perturb(f, clean, y).Images, x, 1e-4)
		})
	}
}

// blur sums shifted copies, weighted by a Gaussian with a standard deviation of 2/3 pixel.
func blur(g *torch.Tensor) *torch.Tensor {
	sum := g.ZerosLike()
	for i := range 25 {
		right, down := i/5-2, i%5-2
		sum = sum.AddScaled(g.Pad(right, -right, down, -down), math.Exp(-float64(right*right+down*down)/(2*4.0/9)))
	}
	return sum
}

func TestShrinkingIsBilinearResizingAndPadding(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, value := s.Rand(1, 3, 32, 32), func(v float64) *torch.Tensor { return s.Full(torch.Float32, v, 1, 1, 1, 1) }
		rows, columns := shrinking(32, value(0.91), value(0.3)), shrinking(32, value(0.91), value(0.99))
		want := s.Call("upsample_bilinear2d", x, []int{29, 29}, false)[0].Pad(3, 0, 1, 2)
		same(t, "shrunk", rows.MatMul(x).MatMul(columns.Permute(0, 1, 3, 2)), want, 1e-5)
	})
}

func TestDiversityIsTheShareOfImagesResized(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, resized := s.Full(torch.Float32, 1, 2000, 1, 10, 10), 0
		f := func(shown *torch.Tensor) *torch.Tensor {
			resized = count(shown.Ne(x).Sum(1, 2, 3).Gt(0))
			return shown.Flatten(1)
		}
		c := within("di", Linf, 0.1)
		c.Steps = 1
		c.Options = c.Options.With("diversity", 0.3)
		build(t, c).Perturb(f, x, s.Full(torch.Int64, 0, 2000))
		testkit.Near(t, "share", float64(resized)/2000, 0.3, 0.035)
	})
}

func TestEnsembleAveragesLogitsAndGradients(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y := problem(s, 4, 3)
		g := smoothNetwork(s, 3*6*6, 3)
		mean := func(x *torch.Tensor) *torch.Tensor { return f(x).Mul(2).Add(g(x)).Div(3) }
		attack := build(t, within("pgd", L2, 0.5))
		same(t, "images", attack.Perturb(Ensemble(f, g, f), x, y).Images, attack.Perturb(mean, x, y).Images, 1e-5)
	})
}
