package attacks

import "github.com/advgap/advgap/torch"

func init() {
	Register(Definition{
		Name: "admix", rank: -77, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 10},
		Options: append(copiesOption(3), momentumOption(1), scalesOption),
		part:    &part{depth: 24, includes: []string{"mi", "si"}, reach: 1, wrap: admixed},
	})
}

// admixed is a copy of admix: x + 0.2x′, where x′ is another clean image of the batch. An image alone has only itself.
func admixed(p probe, a pgd, clean *torch.Tensor) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		s, n := x.Session(), x.Len()
		others := s.Call("remainder.Scalar", s.Arange(n).Add(s.RandInt(max(n-1, 1), n)).Add(1), n)[0]
		other := clean.IndexSelect(0, others)
		return a.gradientAtCopy(p, f, x, func(x *torch.Tensor) *torch.Tensor { return x.AddScaled(other, 0.2) }), nil
	}
}
