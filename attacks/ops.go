package attacks

import (
	"math"
	"math/rand/v2"

	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "ops", rank: -72, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 10},
		Options: append(copiesOption(20), momentumOption(1)),
		part: &part{depth: 14, includes: []string{"mi"}, reach: 1, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return operated(p, a.perPixel(a.Eps, clean))
		}},
	})
}

// operated is a copy of ops: T(x + U(2ερ)), where ρ is one of ¼, ½, … 1½, and T composes two to four operators.
// A batch shares ρ and T.
func operated(p probe, eps float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		random := newRandom(x.Session())
		for range 2 + random.IntN(3) {
			inner, operator := f, drawOperator(random, x)
			f = func(x *torch.Tensor) *torch.Tensor { return inner(operator(x)) }
		}
		gradient, _ := p(f, x.AddScaled(Linf.noise(x), 2*eps*float64(1+random.IntN(6))/4))
		return gradient, nil
	}
}

// drawOperator draws one of the 31 operators of ops, for images like x.
func drawOperator(random *rand.Rand, x *torch.Tensor) transformation {
	s, shape := x.Session(), x.Shape()
	operators := []func() transformation{func() transformation { return (*torch.Tensor).Ref }}
	for dim := 2; dim <= 3; dim++ {
		operators = append(operators, func() transformation {
			return func(x *torch.Tensor) *torch.Tensor { return s.Call("flip", x, []int{dim})[0] }
		}, func() transformation {
			by := random.IntN(shape[dim])
			return func(x *torch.Tensor) *torch.Tensor { return s.Call("roll", x, []int{by}, []int{dim})[0] }
		})
	}
	for _, degrees := range []float64{5, -5, 15, -15, 45, -45, 90, -90, 180} {
		operators = append(operators, func() transformation { return rotation(shape[2], shape[3], degrees*math.Pi/180).apply })
	}
	for divisor := 2; divisor <= 8; divisor++ {
		operators = append(operators, func() transformation {
			return func(x *torch.Tensor) *torch.Tensor { return x.Div(divisor) }
		})
	}
	for i := range 10 {
		operators = append(operators, func() transformation { return shrunk(x, 1/(1.1+0.2*float64(i)), 1) })
	}
	return operators[random.IntN(len(operators))]()
}
