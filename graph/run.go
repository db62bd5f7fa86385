package graph

import "github.com/advgap/advgap/torch"

// Mode says how batch norm and dropout behave in one forward pass.
type Mode int

// Only a pass in Training mode changes anything: the running statistics.
const (
	Evaluation Mode = iota
	Training
)

// pass is what the operators of one forward pass share.
type pass struct {
	weights Weights
	mode    Mode
}

// A unary operator has one input.
type unary interface {
	forward(p pass, x *torch.Tensor) *torch.Tensor
}

// A joiner is an operator that may have several inputs.
type joiner interface {
	join(p pass, in []*torch.Tensor) *torch.Tensor
}

// Forward applies the node's operator to the values of its inputs.
func (n *Node) Forward(weights Weights, mode Mode, in ...*torch.Tensor) *torch.Tensor {
	if layer, ok := n.Op.(unary); ok && len(in) == 1 {
		return layer.forward(pass{weights, mode}, in[0])
	}
	return n.Op.(joiner).join(pass{weights, mode}, in)
}

// Run gives each node in turn the value that f makes of its inputs' values, and returns
// the output's. The input's is x. A value is let go as soon as nothing more reads it.
func (g *Graph) Run(x *torch.Tensor, f func(n *Node, in ...*torch.Tensor) *torch.Tensor) *torch.Tensor {
	s, readers, values := x.Session(), g.Readers(), make([]*torch.Tensor, len(g.Nodes))
	values[0] = x.Ref()
	for _, n := range g.Nodes[1:] {
		in := make([]*torch.Tensor, len(n.Inputs))
		for i, input := range n.Inputs {
			in[i] = values[input.place]
		}
		values[n.place] = s.Slot()
		s.Do(func() { values[n.place].Set(f(n, in...)) })
		for _, input := range n.Inputs {
			if readers[input]--; readers[input] == 0 {
				values[input.place].Set(x)
			}
		}
	}
	return values[len(values)-1]
}

// Readers counts, for each node, how often later ones read it.
func (g *Graph) Readers() map[*Node]int {
	counts := make(map[*Node]int, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, in := range n.Inputs {
			counts[in]++
		}
	}
	return counts
}

// Open returns the forward pass, made fast: conv and linear layers are cast to a precision, and
// what can be fused is. It takes its input in that precision, and lasts until the current scope ends.
// It is differentiable by whichever weights are variables.
func (g *Graph) Open(weights Weights, precision torch.DType) *Compiled {
	return g.compile(weights, precision, false)
}

// Freeze is [Graph.Open] for evaluation mode alone, and for weights that do not change and get no gradient.
// It fuses more, and the kernels keep what they make of the weights.
func (g *Graph) Freeze(weights Weights, precision torch.DType) *Compiled {
	return g.compile(weights, precision, true)
}

func (g *Graph) compile(weights Weights, precision torch.DType, constant bool) *Compiled {
	cast, on := Weights{}, target{precision: precision}
	for _, n := range g.Nodes {
		for _, p := range n.Params() {
			w := weights[p.Key]
			on.device = w.Session().Device()
			cast[p.Key] = w.Session().Compute(func() *torch.Tensor {
				if p.FanIn > 0 || precision == torch.Float64 && w.DType() == torch.Float32 { // Norms stay in fp32 under bf16.
					w = w.To(precision)
				}
				if c, ok := n.Op.(Conv); ok && len(p.Shape) == 4 && !c.suitsKernel(on, n.Inputs[0].Shape[0]) {
					w = w.ChannelsLast()
				}
				if constant && on.lanes() > 0 && len(p.Shape) > 1 {
					w = w.Session().Call("advgap::constant", w)[0]
				}
				return w
			})
		}
	}
	return &Compiled{Graph: g, weights: cast, target: on, constant: constant, fused: g.fuse(on, constant)}
}
