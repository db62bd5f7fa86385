package attacks

import (
	"fmt"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

const foundModule = "auto"

func ilpdOptions() []option.Spec {
	return []option.Spec{
		momentumOption(1),
		{Key: "ilpd_module", Usage: "ilpd takes the features after this `MODULE`, such as layer2", Default: foundModule},
		{Key: "ilpd_noise", Usage: "ilpd adds noise of standard deviation `S` to the clean image", Default: 0.05},
	}
}

func init() {
	Register(Definition{
		Name: "ilpd", rank: -74, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 100},
		Options: ilpdOptions(),
		Check: func(c Settings) error {
			if noise := option.Get[float64](c.Options, "ilpd_noise"); !inRange(noise, 0, 1) {
				return fmt.Errorf("`ilpd_noise` %g is not from 0 to 1", noise)
			}
			return nil
		},
		part: &part{
			depth: 5, includes: []string{"mi"}, reach: 100.0 / 16, locate: decayedFeatures,
			wrap: func(p probe, a pgd, _ *torch.Tensor) probe {
				return decaying(p, a.sites["ilpd"], a.reference, option.Get[float64](a.settings.Options, "ilpd_noise"))
			},
		},
	})
}

// decaying is ilpd: the features h become 0.1h + 0.9h₀, where h₀ is of the clean image with fresh noise. The parts that
// transform an image do so within f, or to the clean image too, so the two line up.
func decaying(p probe, sites []site, clean *torch.Tensor, noise float64) probe {
	const kept = 0.1
	return func(f Classifier, x *torch.Tensor) (gradient, _ *torch.Tensor) {
		s, anchors := x.Session(), make([]*torch.Tensor, len(sites))
		for i := range anchors {
			anchors[i] = s.Slot()
		}
		record := func(i int, h *torch.Tensor) *torch.Tensor {
			anchors[i].Set(h.Mul(1 - kept))
			return h
		}
		decay := func(i int, h *torch.Tensor) *torch.Tensor { return anchors[i].AddScaled(h, kept) }
		tapping(sites, record, func() { f(clean.AddScaled(s.Randn(clean.Shape()...), noise)) })
		tapping(sites, decay, func() { gradient, _ = p(f, x) })
		return gradient, nil
	}
}

// decayedFeatures finds the end of the block that ilpd's module ends in.
func decayedFeatures(o outline, c Settings) ([]graph.Tap, error) {
	if name := option.Get[string](c.Options, "ilpd_module"); name != foundModule {
		held, err := o.module("ilpd_module", name)
		if err != nil {
			return nil, err
		}
		return []graph.Tap{{Node: o.blockEnd(held[len(held)-1])}}, nil
	}
	blocks, secondStage := o.blocks()
	if len(blocks) == 0 {
		return nil, fault.Newf("the attack ilpd finds no convolution or residual block that all of the model passes through; " +
			"name a layer with `ilpd_module`")
	}
	return []graph.Tap{{Node: o.blockEnd(blocks[secondStage])}}, nil
}
