package program

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// A lowering adds nodes to a graph as the output is found to need them.
type lowering struct {
	*Program
	graph   *graph.Graph
	nodes   map[Ref]*graph.Node
	tensors map[string]Tensor
	readers map[Ref]int
	batched map[Ref]bool // whether a result depends on the images, or is drawn for each of them
	random  map[Ref]bool // whether it depends on random numbers
	noise   noise
	err     error
}

// Lower returns a checked program's graph and its state dict. An operator that a layer stands for becomes that layer.
func (p *Program) Lower() (*graph.Graph, []graph.Param, error) { return p.lower(freshNoise) }

func (p *Program) lower(n noise) (*graph.Graph, []graph.Param, error) {
	g, err := graph.New(p.Steps[0].Shape[1:])
	if err != nil {
		return nil, nil, err
	}
	l := &lowering{Program: p, graph: g, nodes: map[Ref]*graph.Node{{Step: 1}: g.Output()}, tensors: map[string]Tensor{}, readers: map[Ref]int{}}
	l.batched, l.random, l.noise = map[Ref]bool{{Step: 1}: true}, map[Ref]bool{}, n
	for _, t := range p.Tensors {
		l.tensors[t.Key] = t
	}
	for i, s := range p.Steps {
		own := Ref{Step: i + 1}
		for _, r := range s.Refs() {
			if l.readers[r]++; !strings.HasPrefix(s.Op, "new_") { // Those take only their input's type.
				l.batched[own], l.random[own] = l.batched[own] || l.batched[r], l.random[own] || l.random[r]
			}
		}
		if s.IsRandom() {
			l.batched[own], l.random[own] = l.batched[own] || l.drawsForEachImage(s), true
		}
	}
	if l.node(p.Output()); l.err != nil {
		return nil, nil, l.err
	}
	if !l.batched[p.Output()] {
		return nil, nil, errors.New("its output does not depend on the images")
	}
	params := l.params()
	if p.Chunked {
		g, err = chunked(g, params, p.Steps[0].Shape[0])
	}
	return g, params, err
}

// drawsForEachImage reports whether a step's recorded shape alone says that it draws for each image, as that of
// torch.randn(x.shape) does. It is a guess, which [Program.Verify] checks.
func (l *lowering) drawsForEachImage(s Step) bool {
	varies := func(r Ref) bool { return l.batched[r] || l.random[r] }
	return s.IsRandom() && s.Name() != "randperm" && len(s.Shape) > 0 && s.Shape[0] == l.Steps[0].Shape[0] &&
		!slices.ContainsFunc(s.Refs(), varies)
}

// Evaluate computes a constant, and returns nil for a result that depends on the images or on random numbers.
func (p *Program) Evaluate(s *torch.Session, result Ref, stored func(key string) *torch.Tensor) *torch.Tensor {
	needed, values, weights := p.needs(result), map[Ref]*torch.Tensor{}, graph.Weights{}
	if needed[Ref{Step: 1}] {
		return nil
	}
	for r := range needed {
		if p.Step(r).IsRandom() {
			return nil
		} else if r.Step == 0 {
			weights[r.Key] = stored(r.Key)
		}
	}
	for i, step := range p.Steps {
		if own := (Ref{Step: i + 1}); needed[own] {
			c, in := &call{Step: step}, []*torch.Tensor{}
			for _, r := range step.Refs() {
				if r.Step > 0 {
					c.operands, in = append(c.operands, operand{Ref: r}), append(in, values[r])
				}
			}
			values[own] = c.forward(weights, graph.Evaluation, append(in, s.Arange(1))...) // The last gives the session.
		}
	}
	return cmp.Or(values[result], weights[result.Key])
}

// params lists every stored tensor. One that no node reads is kept, and is not trained.
func (l *lowering) params() (all []graph.Param) {
	read := map[string]graph.Param{}
	for _, n := range l.graph.Nodes {
		for _, p := range n.Params() {
			read[p.Key] = p
		}
	}
	for _, t := range l.Tensors {
		p, ok := read[t.Key]
		if !ok {
			p = t.param()
			p.Trained = false
		}
		all = append(all, p)
	}
	return all
}

func (t Tensor) param() graph.Param {
	return graph.Param{
		Key: t.Key, Shape: t.Shape, Trained: t.Role == Parameter, Exact: t.Role != Parameter, Unlisted: t.Role == Constant,
		Double: t.Type == Float64,
	}
}

// node returns the node of a step's result.
func (l *lowering) node(r Ref) *graph.Node {
	if l.err != nil {
		return l.graph.Nodes[0]
	}
	if l.nodes[r] == nil {
		s := l.Step(r)
		if rule := layerRules[s.Name()]; rule != nil && l.batched[r] && s.Result == 0 && !s.IsRandom() && l.inFloat32(s) {
			l.nodes[r] = rule(l, s)
		}
		if l.nodes[r] == nil {
			l.nodes[r] = l.foreign(s, !l.batched[r])
		}
	}
	return l.nodes[r]
}

// inFloat32 reports whether a step takes and gives float32 alone. No layer stands for any other,
// so no analysis, whose proofs are of float32, has a rule for it.
func (l *lowering) inFloat32(s Step) bool {
	other := func(r Ref) bool { return cmp.Or(l.Step(r).Type, l.tensors[r.Key].Type) != Float32 }
	return s.Type == Float32 && !slices.ContainsFunc(s.Refs(), other)
}

func (l *lowering) keep(n *graph.Node, err error) *graph.Node {
	l.err = cmp.Or(l.err, err)
	return cmp.Or(n, l.graph.Nodes[0])
}

// perImage is a recorded shape without its first dimension.
func perImage(shape []int) []int {
	if len(shape) < 2 || slices.Contains(shape, 0) {
		return []int{1}
	}
	return shape[1:]
}

// apply lowers a step to layers applied to in, or returns nil unless they give the shape and have the weights that were recorded.
func (l *lowering) apply(s Step, in Ref, layers ...graph.Layer) *graph.Node {
	recorded := l.Step(in).Shape
	trial, err := graph.New(perImage(recorded))
	if err != nil || !l.batched[in] || len(recorded) < 2 || len(s.Shape) < 2 || recorded[0] != s.Shape[0] {
		return nil
	}
	for _, layer := range layers {
		n, err := trial.Apply(layer, trial.Output())
		if err != nil || l.hasUnusedBias(n) || slices.ContainsFunc(n.Params(), func(p graph.Param) bool { return !l.owns(s, p) }) {
			return nil
		}
	}
	if !slices.Equal(trial.Output().Shape, perImage(s.Shape)) {
		return nil
	}
	n := l.node(in)
	for _, layer := range layers {
		if l.err == nil {
			n = l.keep(l.graph.Apply(layer, n))
		}
	}
	return n
}

// hasUnusedBias reports whether a layer's module stores a bias that the layer does not add. Folding and the analyses would take it for the layer's.
func (l *lowering) hasUnusedBias(n *graph.Node) bool {
	params := n.Params()
	if len(params) == 0 {
		return false
	}
	bias, stored := l.tensors[n.Name()+".bias"]
	return stored && !slices.ContainsFunc(params, func(p graph.Param) bool { return p.Key == bias.Key })
}

// owns reports whether a layer's weight is stored under its usual key, and read by that step alone, as its argument of that name.
func (l *lowering) owns(s Step, p graph.Param) bool {
	t, r := l.tensors[p.Key], Ref{Key: p.Key}
	argument := p.Key[strings.LastIndexByte(p.Key, '.')+1:]
	return slices.Equal(t.Shape, p.Shape) && p.Trained == (t.Role == Parameter) && t.Role != Constant && l.readers[r] == 1 && s.Args[argument].Tensor == r
}

// foreign lowers a step to a call of its own operator.
func (l *lowering) foreign(s Step, constant bool) *graph.Node {
	c := &call{Step: s, batch: l.Steps[0].Shape[0], noise: l.noise, eachImage: l.drawsForEachImage(s)}
	op := &graph.Foreign{Name: s.Name(), Module: s.Module, Constant: constant, Lipschitz: l.lipschitz(s), Forward: c.forward}
	op.Activation = l.activationName(s)
	op.Python = func(in []string, shapes [][]int) (string, error) { return c.python(in, shapes, op.Params) }
	var inputs []*graph.Node
	for _, r := range s.Refs() {
		if r.Step == 0 {
			op.Params = append(op.Params, l.tensors[r.Key].param())
		} else {
			inputs = append(inputs, l.node(r))
			c.operands = append(c.operands, operand{r, l.Step(r).Shape, l.Step(r).Type, l.batched[r], l.random[r]})
		}
	}
	if inputs == nil || c.eachImage { // Every node needs an input, from which it takes its session.
		inputs = append(inputs, l.graph.Nodes[0])
	}
	n := l.keep(l.graph.Call(op, perImage(s.Shape), inputs...))
	if s.IsRandom() {
		op.Random = n
	}
	return n
}
