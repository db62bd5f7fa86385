package attacks

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// The attack ws multiplies each convolution's weights by a factor, and leaves the biases and the batch norms. It does
// so by scaling the convolution's input, which is the same.
func init() {
	Register(Definition{
		Name: "ws", rank: -84, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps},
		Options: []option.Spec{{
			Key: "weight_scale", Default: 0.93, Rule: "positive", Usage: "ws multiplies each convolution's weights by `S`",
		}},
		Check: func(c Settings) error {
			if scale := option.Get[float64](c.Options, "weight_scale"); scale > 2 {
				return fmt.Errorf("`weight_scale` %g is not above 0 and at most 2", scale)
			}
			return nil
		},
		part: &part{depth: 6, locate: convInputs, wrap: func(p probe, a pgd, _ *torch.Tensor) probe {
			scale := option.Get[float64](a.settings.Options, "weight_scale")
			scaled := tapped(p, a.sites["ws"], func(_ int, x *torch.Tensor) *torch.Tensor { return x.Mul(scale) })
			return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
				gradient, _ := scaled(f, x) // The logits are another network's.
				return gradient, nil
			}
		}},
	})
}

func convInputs(o outline, _ Settings) (taps []graph.Tap, _ error) {
	for _, n := range o.nodes {
		if slices.Contains(convKinds, n.Op.Kind()) {
			taps = append(taps, graph.Tap{Node: o.inputs[n][0], Reader: n})
		}
	}
	if taps == nil {
		return nil, fault.Newf("the attack ws scales convolutions, and the model has none; take another attack, such as mi")
	}
	return taps, nil
}
