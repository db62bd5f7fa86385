package importer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
)

// otherActivations are tried beside ReLU, since a state dict does not show which one a network has.
func otherActivations() (all []graph.Activation) {
	for _, name := range append(graph.Activations(), "leaky_relu:0.1", "leaky_relu:0.2") {
		if name != string(graph.ReLU) {
			all = append(all, graph.Activation(name))
		}
	}
	return all
}

// withActivation returns a built-in network with another activation in place of ReLU.
func withActivation(a models.Architecture, activation graph.Activation) models.Architecture {
	a.Layers = mapLayers(a.Layers, func(layer models.Layer) models.Layer {
		if layer == models.Layer(graph.ReLU) {
			return activation
		}
		return layer
	})
	return a
}

func hasActivation(a models.Architecture) (has bool) {
	a.Walk(func(layer models.Layer, _ []int) { has = has || layer == models.Layer(graph.ReLU) })
	return has
}

// checkPickled refuses a pickled module that has other activations than the one that a built-in network would get.
func (src *source) checkPickled(activation graph.Activation) error {
	name, _, _ := strings.Cut(string(activation), ":")
	if i := slices.IndexFunc(src.activations, func(class string) bool { return names.Fold(class) != names.Fold(name) }); i >= 0 {
		return fmt.Errorf("the pickled module uses %s, not %s alone; name its one `activation`, give `arch` FILE.yaml, or name the module as FILE.py:NAME", src.activations[i], name)
	}
	return nil
}
