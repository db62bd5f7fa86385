package attacks

import (
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "ni", rank: -89, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps}, Options: []option.Spec{momentumOption(1)},
		part: &part{depth: 60, includes: []string{"mi"}, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return lookingAhead(p, clean.ZerosLike(), a.Norm, momentumOf(a.settings)*a.stepSize)
		}},
	})
}

// lookingAhead is ni: it probes at x + stride·m, with m the last momentum, of unit length in L2.
func lookingAhead(p probe, m *torch.Tensor, norm Norm, stride float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		ahead := m
		if norm == L2 {
			ahead = L2.Direction(m)
		}
		gradient, _ := p(f, x.AddScaled(ahead, stride))
		m.Set(gradient)
		return gradient, nil
	}
}
