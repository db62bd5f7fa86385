package attacks

import "github.com/advgap/advgap/torch"

func init() {
	Register(Definition{
		Name: "mef", rank: -75, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 20},
		Options: append(copiesOption(20), momentumOption(0.5)),
		part: &part{
			depth: 26, includes: []string{"mi"}, reach: 2,
			excludes: []string{"vmi", "pgn"}, because: "each samples the neighbourhood in its own way",
			wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
				shifts := make([]*torch.Tensor, copiesOf(a.settings))
				for k := range shifts {
					shifts[k] = clean.Session().Full(torch.Float32, 0)
				}
				return maximin(p, shifts, a.perPixel(a.Eps, clean))
			},
		},
	})
}

// maximin gives mef's copies in turn. Copy k is at x + U(2ε) + 0.15ε·sₖ, and keeps sₖ ← ĝₖ − 0.9sₖ.
func maximin(p probe, shifts []*torch.Tensor, eps float64) probe {
	k := 0
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, _ := p(f, x.AddScaled(Linf.noise(x), 2*eps).AddScaled(shifts[k], 0.15*eps))
		shifts[k].Set(overMeanSize(gradient).AddScaled(shifts[k], -0.9))
		k = (k + 1) % len(shifts)
		return gradient, nil
	}
}
