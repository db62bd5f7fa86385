package attacks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

const everyModule = "all"

func init() {
	Register(Definition{
		Name: "sgm", rank: -76, Takes: pgdKeys(), Defaults: Settings{Steps: 10},
		Options: []option.Spec{
			momentumOption(1),
			{Key: "sgm_gamma", Usage: "sgm multiplies each residual branch's gradient by `G`", Default: 0.2},
			{Key: "sgm_modules", Usage: "sgm takes the branches within these `MODULES`, such as layer3,layer4", Default: everyModule},
		},
		Check: func(c Settings) error {
			if gamma := option.Get[float64](c.Options, "sgm_gamma"); !inRange(gamma, 0, 1) {
				return fmt.Errorf("`sgm_gamma` %g is not from 0 to 1", gamma)
			}
			return nil
		},
		part: &part{includes: []string{"mi"}, reach: 1, locate: residualBranches, wrap: func(p probe, a pgd, _ *torch.Tensor) probe {
			return skipping(p, a.sites["sgm"], option.Get[float64](a.settings.Options, "sgm_gamma"))
		}},
	})
}

// skipping is sgm: backwards, each residual branch's gradient is multiplied by γ. Forwards nothing changes.
func skipping(p probe, branches []site, gamma float64) probe {
	return tapped(p, branches, func(_ int, value *torch.Tensor) *torch.Tensor {
		fixed := value.Detach()
		return fixed.AddScaled(value.Sub(fixed), gamma)
	})
}

// residualBranches finds where each residual branch enters its sum.
func residualBranches(o outline, c Settings) (taps []graph.Tap, _ error) {
	var chosen []*graph.Node
	modules := option.Get[string](c.Options, "sgm_modules")
	for name := range strings.SplitSeq(modules, ",") {
		held, err := o.nodes, error(nil)
		if modules != everyModule {
			if held, err = o.module("sgm_modules", strings.TrimSpace(name)); err != nil {
				return nil, err
			}
		}
		chosen = append(chosen, held...)
	}
	for _, sum := range o.nodes {
		for _, end := range o.residuals(sum) {
			n := end
			for n != o.fork[sum] && !slices.Contains(chosen, n) {
				n = o.fork[n]
			}
			if n != o.fork[sum] {
				taps = append(taps, graph.Tap{Node: end, Reader: sum})
			}
		}
	}
	switch {
	case taps != nil:
		return taps, nil
	case modules != everyModule:
		return nil, fault.Newf("`sgm_modules` names %s, where there is no residual branch", modules)
	}
	return nil, fault.Newf("the attack sgm works on residual sums, and the model has none; take another attack, such as mi")
}
