package attacks

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

const foundModule = "auto"

func init() {
	Register(Definition{
		Name: "ilpd", rank: -74, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 100},
		Options: []option.Spec{
			momentumOption(1),
			{Key: "ilpd_module", Usage: "ilpd takes the features after this `MODULE`, such as layer2", Default: foundModule},
			{Key: "ilpd_noise", Usage: "ilpd adds noise of standard deviation `S` to the clean image", Default: 0.05},
		},
		Check: func(c Settings) error {
			if noise := option.Get[float64](c.Options, "ilpd_noise"); !inRange(noise, 0, 1) {
				return fmt.Errorf("`ilpd_noise` %g is not from 0 to 1", noise)
			}
			return nil
		},
		part: &part{
			includes: []string{"mi"}, reach: 100.0 / 16, locate: decayedFeatures,
			excludes: []string{"di", "si", "ssm", "bsr", "admix"}, because: "its features would no longer line up with the clean image's",
			wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
				return decaying(p, a.sites["ilpd"], clean, option.Get[float64](a.settings.Options, "ilpd_noise"))
			},
		},
	})
}

// decaying is ilpd: the features h become 0.1h + 0.9h₀, where h₀ is of the clean image with fresh noise.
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

// decayedFeatures finds the end of the block that ilpd's module ends in, after any activation.
func decayedFeatures(o outline, c Settings) ([]graph.Tap, error) {
	trunk, last := o.trunk(), secondStage(o)
	if name := option.Get[string](c.Options, "ilpd_module"); name != foundModule {
		held, err := o.module("ilpd_module", name)
		if err != nil {
			return nil, err
		}
		last = held[len(held)-1]
	} else if last == nil {
		return nil, fault.Newf("the attack ilpd finds no convolution or residual block that all of the model passes through; name a layer with `ilpd_module`")
	}
	later := o.nodes[slices.Index(o.nodes, last):]
	end := slices.IndexFunc(trunk, func(n *graph.Node) bool { return slices.Contains(later, n) })
	if end+1 < len(trunk) {
		if _, activates := trunk[end+1].Op.(graph.Activation); activates {
			end++
		}
	}
	return []graph.Tap{{Node: trunk[end]}}, nil
}

// secondStage returns the last block of the second stage, or the middle block where there are under three stages.
// A block is a residual sum or, in a network with none, a convolution or a concatenation. A stage's blocks have one size.
func secondStage(o outline) *graph.Node {
	blocks := slices.DeleteFunc(o.trunk(), func(n *graph.Node) bool { return len(o.residuals(n)) == 0 })
	size := func(n *graph.Node) int { return number.Product(n.Shape) } // A transformer's channels may come first or last.
	if len(blocks) == 0 {
		size = func(n *graph.Node) int { return number.Product(n.Shape[1:]) }
		blocks = slices.DeleteFunc(o.trunk(), func(n *graph.Node) bool { return n.Op.Kind() != "conv" && n.Op.Kind() != "concat" })
	}
	if len(blocks) == 0 {
		return nil
	}
	var ends []*graph.Node // of each stage but the last
	for i, next := range blocks[1:] {
		if size(blocks[i]) != size(next) {
			ends = append(ends, blocks[i])
		}
	}
	if len(ends) < 2 {
		return blocks[(len(blocks)-1)/2]
	}
	return ends[1]
}
