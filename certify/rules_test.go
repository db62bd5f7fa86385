package certify

import (
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/graph"
)

func TestTheOperatorsWithNoRuleAreKnown(t *testing.T) {
	var lacking []string
	for _, layer := range graph.Layers() {
		if r := rules[layer.Kind()]; r.interval == nil || r.relax == nil || r.unroll == nil {
			lacking = append(lacking, layer.Kind())
		}
	}
	if want := "cpl dct elu gelu layer_norm lrn silu"; strings.Join(slices.Sorted(slices.Values(lacking)), " ") != want {
		t.Errorf("certificates refuse %v, and not just %s; give a new operator its rule, or list it here", lacking, want)
	}
}
