package attacks

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "bpa", rank: -73, Takes: pgdKeys(), Defaults: Settings{Steps: 10}, Options: []option.Spec{momentumOption(1)},
		part: &part{includes: []string{"mi"}, reach: 1, locate: lateKinks, wrap: func(p probe, a pgd, _ *torch.Tensor) probe {
			sites := a.sites["bpa"]
			return tapped(p, sites, func(i int, x *torch.Tensor) *torch.Tensor { return softened(sites[i].Node, x) })
		}},
	})
}

// softened is a ReLU or a max pool under bpa. Its value is unchanged. A ReLU's derivative is SiLU's, and a pool's is
// the softmax of ten times its window, which is the derivative of logsumexp(10x)/10.
func softened(n *graph.Node, x *torch.Tensor) *torch.Tensor {
	const sharpness = 10
	s, value := x.Session(), n.Forward(nil, graph.Evaluation, x.Detach())
	pool, isPool := n.Op.(graph.MaxPool)
	if !isPool {
		return withGradientOf(s.Call("silu", x)[0], value)
	}
	stride := cmp.Or(pool.Stride, pool.Kernel)
	after := func(dim int) int { return (n.Shape[dim]-1)*stride + pool.Kernel - pool.Padding - x.Shape()[dim+1] }
	soft := s.Call("constant_pad_nd", x.Mul(sharpness), []int{pool.Padding, after(2), pool.Padding, after(1)}, -1e30)[0]
	for dim := 2; dim <= 3; dim++ { // A window's sum is the sum of its columns' sums.
		lines := soft
		place := func(i int) *torch.Tensor {
			return s.Call("slice.Tensor", lines, dim, i, i+(n.Shape[dim-1]-1)*stride+1, stride)[0]
		}
		soft = place(0)
		for i := 1; i < pool.Kernel; i++ {
			soft = s.Call("logaddexp", soft, place(i))[0]
		}
	}
	return withGradientOf(soft.Div(sharpness), value)
}

// lateKinks finds every max pool, and the ReLUs after the first block of the third stage.
func lateKinks(o outline, _ Settings) (taps []graph.Tap, _ error) {
	first := 0
	if blocks, secondStage := o.blocks(); len(blocks) > 0 {
		first = slices.Index(o.nodes, o.blockEnd(blocks[min(secondStage+1, len(blocks)-1)])) + 1
	}
	for i, n := range o.nodes {
		if kind := n.Op.Kind(); kind == "max_pool" || kind == "relu" && i >= first {
			taps = append(taps, graph.Tap{Node: n, Instead: true})
		}
	}
	if taps == nil {
		return nil, fault.Newf("the attack bpa works on max pools and on the ReLUs of the later blocks, " +
			"and the model has none; take another attack, such as mi")
	}
	return taps, nil
}

// withGradientOf returns value, whose gradient goes to surrogate in its place.
func withGradientOf(surrogate, value *torch.Tensor) *torch.Tensor {
	return surrogate.Sub(surrogate.Detach()).Add(value.Detach())
}
