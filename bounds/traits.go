package bounds

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/models"
)

// traits are the things in a network that a theorem may not allow.
type traits struct {
	biases, lrn, concat, residual bool
	curved                        []string // the activations that do not commute with scaling, as ReLU does
	kinks                         []string // the layers that are not smooth
	lnPools                       float64  // the product of the pools' Lipschitz constants
	lnLeftOut                     float64  // the largest constant of a layer without weights
}

func traitsOf(net *network) (t traits) {
	net.Architecture.Walk(func(layer models.Layer, in []int) {
		switch l := layer.(type) {
		case models.Activation:
			if leaky := strings.HasPrefix(string(l), "leaky_relu"); leaky {
				t.kinks = append(t.kinks, "leaky ReLU")
			} else if l == models.ReLU {
				t.kinks = append(t.kinks, "ReLU")
			} else {
				t.curved = append(t.curved, string(l))
			}
			t.lnPools += max(0, lnLipschitz(l, in, nil))
		case models.LRN:
			t.lrn = true
		case models.MaxPool, models.AvgPool, models.GlobalAvgPool:
			if _, isMax := l.(models.MaxPool); isMax {
				t.kinks = append(t.kinks, "max pools")
			}
			t.lnPools += lnLipschitz(l, in, nil)
			t.lnLeftOut = max(t.lnLeftOut, lnLipschitz(l, in, nil))
		}
	})
	for _, m := range net.matrices {
		t.biases = t.biases || m.bias != nil && m.bias.Abs().Max().Item() > 0
	}
	t.concat, t.residual = holds[models.Concat](net.Architecture.Layers), net.residual
	t.curved, t.kinks = slices.Compact(slices.Sorted(slices.Values(t.curved))), slices.Compact(slices.Sorted(slices.Values(t.kinks)))
	return t
}

// unchained lists what keeps a network from being a chain of layers without biases.
func (t traits) unchained() []string {
	return applying(
		finding{t.biases, "biases (a batch norm's shift is one)"},
		finding{t.lrn, "local response normalisation"},
		finding{t.residual, "residual sums"},
		finding{t.concat, "concatenated branches"})
}

// outsideProof lists what Xiao, Sun and Luo's proof does not cover. It moves scale
// from layer to layer, so all that lies between two matrices must commute with scaling.
func (t traits) outsideProof() []string { return append(t.unchained(), t.curved...) }

// A finding is a phrase that applies or does not.
type finding struct {
	applies bool
	phrase  string
}

func applying(findings ...finding) (phrases []string) {
	for _, f := range findings {
		if f.applies {
			phrases = append(phrases, f.phrase)
		}
	}
	return phrases
}
