package attacks

import "github.com/advgap/advgap/torch"

func init() {
	Register(Definition{
		Name: "pgn", rank: -78, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 10},
		Options: append(copiesOption(20), momentumOption(1)),
		part: &part{
			depth: 26, includes: []string{"mi"}, reach: 1,
			excludes: []string{"vmi"}, because: "each samples the neighbourhood in its own way",
			calls: func(_ Settings, n int) int { return 2 * n },
			wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
				return flattening(p, a.perPixel(3*a.Eps, clean), a.perPixel(a.stepSize, clean))
			},
		},
	})
}

// flattening is a copy of pgn: (g(x′) + g(x′ − step·ĝ(x′)))/2, at a random x′ whose pixels are within radius of x's.
func flattening(p probe, radius, step float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		near := x.AddScaled(Linf.noise(x), radius)
		first, _ := p(f, near)
		second, _ := p(f, near.AddScaled(overMeanSize(first), -step))
		return first.Add(second).Div(2), nil
	}
}
