package models

import (
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Weights is a state dict: tensors under their PyTorch names.
type Weights map[string]*torch.Tensor

// Mode says how batch norm and dropout behave in one forward pass.
type Mode int

// Only a pass in Training mode changes anything: the running statistics.
const (
	Evaluation Mode = iota
	Training
)

// Normalization is a model's first step, (x − Mean)/Std, with a value for each
// channel. The zero value changes nothing.
type Normalization struct {
	Mean []float64 `json:"mean,omitempty"`
	Std  []float64 `json:"std,omitempty"`
}

// Check reports whether n suits images with the given number of channels.
func (n Normalization) Check(channels int) error {
	switch {
	case len(n.Mean) == 0 && len(n.Std) == 0:
	case len(n.Mean) != channels || len(n.Std) != channels:
		return fault.Newf("the normalisation has %d means and %d deviations, but the images have %d channels; give one of each for every channel", len(n.Mean), len(n.Std), channels)
	case slices.ContainsFunc(n.Mean, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }):
		return fault.Newf("the normalisation's means %v must be finite", n.Mean)
	case !(slices.Min(n.Std) > 0) || math.IsInf(slices.Max(n.Std), 0):
		return fault.Newf("the normalisation's deviations %v must be above zero", n.Std)
	}
	return nil
}

// A Model is a network with its weights. It takes N×C×H×W images in [0,1].
type Model struct {
	Architecture  Architecture
	Normalization Normalization
	Classes       []string // names, if they are known
	Resize        bool     // whether data of any size is to be brought to the input's
	Weights       Weights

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

// With returns a model that shares m's weights, except the given ones.
func (m *Model) With(changed Weights) *Model {
	other := *m
	other.Weights = maps.Clone(m.Weights)
	maps.Copy(other.Weights, changed)
	return &other
}

// Forward returns the logits of x, computed in the given precision and returned
// in x's. It is differentiable by whichever weights are variables.
func (m *Model) Forward(x *torch.Tensor, mode Mode, precision torch.DType) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor { return m.copy((*torch.Tensor).Ref).ready(precision).run(x, mode, precision) })
}

// Freeze returns the model as a function in evaluation mode, made ready once for
// many calls: batch norms folded, weights cast, and no gradient but the input's.
// It lasts until the current scope ends.
func (m *Model) Freeze(precision torch.DType) func(x *torch.Tensor) *torch.Tensor {
	frozen := m.copy((*torch.Tensor).Detach).Folded().ready(precision)
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor { return frozen.run(x, Evaluation, precision) })
	}
}

// copy returns a model with references of its own to m's weights.
func (m *Model) copy(refer func(*torch.Tensor) *torch.Tensor) *Model {
	weights := Weights{}
	for key, w := range m.Weights {
		weights[key] = refer(w)
	}
	return m.With(weights)
}

// ready changes a copy for speed: it casts the conv and linear layers, and fuses
// what can be fused. Batch norms stay in fp32 under bf16.
func (m *Model) ready(precision torch.DType) *Model {
	m.Architecture.Walk(func(layer Layer, in []int) {
		l, ok := layer.(weighted)
		if !ok {
			return
		}
		for _, p := range l.params(in) {
			w := m.Weights[p.Key]
			w.Session().Do(func() {
				if p.fanIn > 0 || precision == torch.Float64 {
					w.Set(w.To(precision))
				}
				if c, ok := layer.(Conv); ok && len(p.Shape) == 4 && !c.suitsWinograd(w.Session().Device(), precision, in) {
					w.Set(w.ChannelsLast())
				}
			})
		}
	})
	m.Architecture.Layers = m.Architecture.Layers.fused()
	return m
}

func (m *Model) run(x *torch.Tensor, mode Mode, precision torch.DType) *torch.Tensor {
	dtype, own := x.DType(), *m // a new upload lasts only as long as this pass
	if own.upload(x.Session()); own.mean != nil {
		x = x.Sub(own.mean.To(dtype)).Div(own.std.To(dtype))
	}
	return m.Architecture.Layers.forward(pass{m.Weights, mode}, x.To(precision).ChannelsLast()).To(dtype)
}
