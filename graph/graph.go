// Package graph holds a network as operators, each applied to the results of earlier ones.
// The forward pass and every analysis of a network read it.
//
// Shapes leave the batch out: they are [C, H, W] for images, and [N] after [Flatten].
package graph

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// maxValues limits what an operator makes of one image.
const maxValues = 1 << 28

// An Op is one of this package's operators.
type Op interface {
	// Kind is its name, as an architecture file has it.
	Kind() string
}

// A Layer is an operator with one input.
type Layer interface {
	Op
	// Output returns the shape that the layer makes of in, or why it cannot take it.
	Output(in []int) ([]int, error)
	described
	forward(p pass, x *torch.Tensor) *torch.Tensor
}

var layers []Layer

// declare lets architecture files name each layer's kind. Its settings here are the defaults, which are PyTorch's.
func declare(defaults ...Layer) { layers = append(layers, defaults...) }

// Layers lists each kind of layer, with its default settings.
func Layers() []Layer { return slices.Clone(layers) }

// Input is the operator of a graph's first node, which stands for the images.
type Input struct{}

// Kind implements [Op].
func (Input) Kind() string { return "input" }

// A Node is an operator applied to earlier nodes.
type Node struct {
	Op     Op
	Inputs []*Node
	Shape  []int // of its result

	place int // in its graph
}

// A Graph is a network. Its first node is the input, and its last the output.
type Graph struct {
	Nodes []*Node // each after its inputs
}

// New begins a graph whose input has the given shape.
func New(input []int) (*Graph, error) {
	if len(input) == 0 || !fits(input) {
		return nil, fmt.Errorf("input must be [channels, height, width], of at most %d values", maxValues)
	}
	return &Graph{Nodes: []*Node{{Op: Input{}, Shape: input}}}, nil
}

// Apply adds a node that applies a layer to an earlier one.
func (g *Graph) Apply(layer Layer, in *Node) (*Node, error) {
	shape, err := layer.Output(in.Shape)
	if err != nil {
		return nil, err
	}
	return g.append(layer, shape, in)
}

func (g *Graph) append(op Op, shape []int, inputs ...*Node) (*Node, error) {
	if !fits(shape) {
		return nil, fmt.Errorf("a layer's output %v is over the limit of %d values an image", shape, maxValues)
	}
	n := &Node{Op: op, Inputs: inputs, Shape: shape, place: len(g.Nodes)}
	g.Nodes = append(g.Nodes, n)
	return n, nil
}

func fits(shape []int) bool { return slices.Min(shape) > 0 && number.Volume(shape) <= maxValues }

// Output is the node of the network's result.
func (g *Graph) Output() *Node { return g.Nodes[len(g.Nodes)-1] }

// Fork is the last node that every path from the graph's input to n passes before it: where n's branches part.
func (n *Node) Fork() *Node {
	fork := n.Inputs[0]
	for _, other := range n.Inputs[1:] {
		for fork != other {
			if fork.place > other.place {
				fork = fork.Fork()
			} else {
				other = other.Fork()
			}
		}
	}
	return fork
}

// String names the node's operator, and its module if it has one.
func (n *Node) String() string {
	if name := n.Name(); name != "" {
		return n.Op.Kind() + " at " + name
	}
	return n.Op.Kind()
}
