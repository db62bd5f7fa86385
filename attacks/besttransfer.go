package attacks

import "github.com/advgap/advgap/torch"

// The attack best-transfer is the combination that transferred best from a ResNet-18 to small ViTs, at 40 gradients.
func init() {
	Register(Definition{
		Name: "best-transfer", rank: -70, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 40}, Options: ilpdOptions(),
		part: &part{
			includes: []string{"mi", "zoom", "ilpd"}, reach: 5,
			wrap: func(p probe, _ pgd, _ *torch.Tensor) probe { return p },
		},
	})
}
