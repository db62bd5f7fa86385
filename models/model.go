package models

import (
	"maps"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// Weights is a state dict: tensors under their PyTorch names. A training hook names it so.
type Weights = graph.Weights

// A Model is a network with its weights. It takes N×C×H×W images in [0,1].
type Model struct {
	Architecture  Architecture
	Normalization Normalization
	Classes       []string           // names, if they are known
	Preprocessing data.Preprocessing // that its makers give images as they are read
	Weights       Weights
	Samples       []Weights       // other weights that its training passed through, which the attack lgv uses
	Frozen        map[string]bool // by key; a layer whose weights are all among these acts in training as in evaluation

	uploaded  Normalization // what mean and std hold, on the device
	mean, std *torch.Tensor
}

// New returns a model of a valid architecture, with weights drawn from the
// session's random numbers.
func New(s *torch.Session, a Architecture, n Normalization) *Model {
	weights := Weights{}
	for _, p := range a.Params() {
		weights[p.Key] = a.Init.draw(s, p)
	}
	return Assemble(s, a, n, weights)
}

// Assemble returns a model with the given weights, which must pass [Architecture.CheckShapes].
func Assemble(s *torch.Session, a Architecture, n Normalization, weights Weights) *Model {
	m := &Model{Architecture: a, Normalization: n, Weights: weights}
	m.upload(s)
	return m
}

// upload puts the normalisation on the device, unless it is there: a caller may have set another.
func (m *Model) upload(s *torch.Session) {
	n := m.Normalization
	if slices.Equal(n.Mean, m.uploaded.Mean) && slices.Equal(n.Std, m.uploaded.Std) {
		return
	}
	m.uploaded, m.mean, m.std = Normalization{slices.Clone(n.Mean), slices.Clone(n.Std)}, nil, nil
	if len(n.Mean)+len(n.Std) > 0 {
		m.mean, m.std = torch.New(s, n.Mean, len(n.Mean), 1, 1), torch.New(s, n.Std, len(n.Std), 1, 1)
	}
}

// With returns a model that shares m's weights, except the given ones. With any, it has no samples.
func (m *Model) With(changed Weights) *Model {
	other := *m
	other.Weights = maps.Clone(m.Weights)
	if maps.Copy(other.Weights, changed); len(changed) > 0 {
		other.Samples = nil
	}
	return &other
}

// Forward returns the logits of x, computed in the given precision and returned
// in x's. It is differentiable by whichever weights are variables.
func (m *Model) Forward(x *torch.Tensor, mode graph.Mode, precision torch.DType) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor {
		network := m.Architecture.Graph().Open(m.Weights, precision)
		network.Frozen = m.Frozen
		return m.run(network.Forward, x, mode, precision)
	})
}

// Freeze returns the model as a function in evaluation mode, made ready once for
// many calls: batch norms folded, weights cast, and no gradient but the input's.
// It lasts until the current scope ends.
func (m *Model) Freeze(precision torch.DType) func(x *torch.Tensor) *torch.Tensor {
	f, _ := m.Open(precision)
	return f
}

// Open is [Model.Freeze] that also returns the network which the function runs, for attacks that work inside it.
func (m *Model) Open(precision torch.DType) (func(x *torch.Tensor) *torch.Tensor, *graph.Compiled) {
	frozen := m.With(nil)
	for key, w := range m.Weights {
		frozen.Weights[key] = w.Detach()
	}
	g, weights := m.Architecture.Graph().Fold(frozen.Weights)
	network := g.Freeze(weights, precision)
	for _, sample := range m.Samples {
		network.Samples = append(network.Samples, func() *graph.Compiled {
			g, weights := m.Architecture.Graph().Fold(sample)
			return g.Freeze(weights, precision)
		})
	}
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor { return frozen.run(network.Forward, x, graph.Evaluation, precision) })
	}, network
}

func (m *Model) run(network func(*torch.Tensor, graph.Mode) *torch.Tensor, x *torch.Tensor, mode graph.Mode, precision torch.DType) *torch.Tensor {
	dtype, own := x.DType(), *m // a new upload lasts only as long as this pass
	if own.upload(x.Session()); own.mean != nil {
		x = x.Sub(own.mean.To(dtype)).Div(own.std.To(dtype))
	}
	return network(x.To(precision).ChannelsLast(), mode).To(dtype)
}
