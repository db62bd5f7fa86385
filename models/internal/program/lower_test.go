package program

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// F.linear(x, module.weight) leaves the module's bias in the file.
func TestALayerThatLeavesItsBiasOutIsNoLayerOfOurs(t *testing.T) {
	for stored, want := range map[string]string{"other.bias": "linear", "fc.bias": "aten.linear"} {
		p := &Program{Tensors: []Tensor{{"fc.weight", []int{3, 4}, Parameter, Float32}, {stored, []int{3}, Parameter, Float32}}}
		images := p.Add(Step{Op: Input, Shape: []int{2, 1, 2, 2}})
		flat := p.Add(Step{Op: "flatten.using_ints", Args: map[string]Arg{"self": {Tensor: images}, "start_dim": {Int: new(1)}}, Shape: []int{2, 4}})
		p.Add(Step{Op: "linear", Args: map[string]Arg{"input": {Tensor: flat}, "weight": {Tensor: Ref{Key: "fc.weight"}}}, Shape: []int{2, 3}})
		g, _, err := p.Lower()
		testkit.OK(t, err)
		if got := g.Output().Op.Kind(); got != want {
			t.Errorf("beside %s the step lowers to %s, want %s", stored, got, want)
		}
	}
}
