package models

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// ForwardTapped is [Model.Forward] through taps, whose nodes are those of g, a result of [Architecture.Graph].
func (m *Model) ForwardTapped(g *graph.Graph, taps []graph.Tap, x *torch.Tensor, mode graph.Mode, precision torch.DType) *torch.Tensor {
	return x.Session().Compute(func() (logits *torch.Tensor) {
		network := g.Open(m.Weights, precision)
		network.Frozen = m.Frozen
		network.Tapped(taps, func() { logits = m.run(network.Forward, x, mode, precision) })
		return logits
	})
}
