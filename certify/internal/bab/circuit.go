// Package bab bounds the outputs of a network over a region of inputs, by α-CROWN (Xu et al., "Fast and Complete") and
// branch and bound (Wang et al., "Beta-CROWN"). It searches in float32, and believes only what proof.go then computes
// in float64.
package bab

import "slices"

// A Neuron is a value in a circuit. The inputs come first.
type Neuron = int32

// Zero stands for padding.
const Zero Neuron = -1

// An Activation is what a neuron makes of its weighted sum. lanes.cc knows each by its number.
type Activation int32

// The activations.
const (
	Linear Activation = iota
	ReLU
	Sigmoid
	maximum // is linear, and known to be the larger of its first and last sources
)

// A group is some consecutive neurons that read the same sources, as a convolution's channels do at one pixel.
type group struct {
	activation Activation
	first      Neuron
	sources    []Neuron
	rows       [][]float64 // of weights, which groups may share
	bias       []float64   // may be nil
}

// A Circuit is a network as single neurons, so that those that a region leaves at zero can be dropped.
type Circuit struct {
	inputs int
	depths []int32    // of each neuron; 0 for an input
	stages [][]*group // each reads only the inputs and earlier stages
}

// NewCircuit begins a circuit whose inputs are the neurons 0 to inputs − 1.
func NewCircuit(inputs int) *Circuit { return &Circuit{inputs: inputs, depths: make([]int32, inputs)} }

// Add adds a neuron for each row of weights, and returns the first. It keeps the slices.
func (c *Circuit) Add(a Activation, sources []Neuron, rows [][]float64, bias []float64) Neuron {
	g, depth := &group{a, Neuron(len(c.depths)), sources, rows, bias}, int32(0)
	for _, source := range sources {
		if source != Zero {
			depth = max(depth, c.depths[source])
		}
	}
	if int(depth) == len(c.stages) {
		c.stages = append(c.stages, nil)
	}
	c.stages[depth], c.depths = append(c.stages[depth], g), append(c.depths, slices.Repeat([]int32{depth + 1}, len(rows))...)
	return g.first
}

// One adds a single neuron.
func (c *Circuit) One(a Activation, f Form) Neuron {
	return c.Add(a, f.Sources, [][]float64{f.Weights}, []float64{f.Constant})
}

var difference, firstTwo = [][]float64{{-1, 1}}, [][]float64{{1, 1, 0}}

// Max adds the largest of some neurons, in pairs: max(a, b) = a + relu(b − a).
func (c *Circuit) Max(of ...Neuron) Neuron {
	if len(of) == 1 {
		return of[0]
	}
	a, b := c.Max(of[:len(of)/2]...), c.Max(of[len(of)/2:]...)
	return c.Add(maximum, []Neuron{a, c.Add(ReLU, []Neuron{a, b}, difference, nil), b}, firstTwo, nil)
}

// A Form is an affine function of some neurons.
type Form struct {
	Sources  []Neuron
	Weights  []float64
	Constant float64
}

// sum is the form that the group's i-th neuron applies its activation to.
func (g *group) sum(i int) Form {
	if g.bias == nil {
		return Form{g.sources, g.rows[i], 0}
	}
	return Form{g.sources, g.rows[i], g.bias[i]}
}

// A Region is a box of inputs. If it has a centre, they are also Centre + Scale⊙u for some ‖u‖₂ ≤ 1.
type Region struct {
	Low, High     []float64
	Centre, Scale []float64
}
