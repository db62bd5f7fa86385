package program

import (
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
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

func TestAConvFusesOnlyTheActivationsThatItsKernelHas(t *testing.T) {
	clamp := func(low, high Float) Step {
		return Step{Op: "hardtanh", Args: map[string]Arg{"min_val": {Float: &low}, "max_val": {Float: &high}}}
	}
	for _, c := range []struct {
		step Step
		want string
	}{
		{Step{Op: "hardswish", Args: map[string]Arg{}}, "hardswish"},
		{Step{Op: "relu6", Args: map[string]Arg{}}, "relu6"},
		{clamp(0, 6), "relu6"}, {clamp(0, 5), ""}, {clamp(-1, 6), ""},
	} {
		p, shape := &Program{Tensors: []Tensor{{"c.weight", []int{8, 8, 1, 1}, Parameter, Float32}}}, []int{2, 8, 3, 3}
		c.step.Shape = shape
		active := p.Add(c.step.With("self", p.Add(Step{Op: Input, Shape: shape})))
		args := map[string]Arg{"input": {Tensor: active}, "weight": {Tensor: Ref{Key: "c.weight"}}}
		p.Add(Step{Op: "conv2d", Args: args, Shape: shape})
		g, _, err := p.Lower()
		testkit.OK(t, err)
		if got := g.Nodes[1].Op.(*graph.Foreign).Activation; got != c.want {
			t.Errorf("%s is fused as %q, want %q", c.step.Op, got, c.want)
		}
		testkit.Run(t, func(s *torch.Session) {
			w, x := graph.Weights{"c.weight": s.Randn(8, 8, 1, 1)}, s.Randn(shape...).Mul(4).Variable()
			got, want := g.Freeze(w, torch.Float32).Forward(x, graph.Evaluation), evaluating(g, w)(x)
			testkit.AllNear(t, c.step.Op, got, torch.Values[float64](want), 1e-4)
			got, want = torch.Grad(got.Sum(), x)[0], torch.Grad(want.Sum(), x)[0]
			testkit.AllNear(t, "its gradient", got, torch.Values[float64](want), 1e-4)
		})
	}
}
