package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/torch"
)

// Add sums its inputs: a residual connection.
type Add struct{}

// Kind implements [Op].
func (Add) Kind() string { return "sum" }

func (Add) join(_ pass, in []*torch.Tensor) *torch.Tensor {
	total := in[0]
	for _, x := range in[1:] {
		total = total.Add(x)
	}
	return total
}

// Add adds a node that sums two or more earlier ones.
func (g *Graph) Add(inputs ...*Node) (*Node, error) {
	for _, in := range inputs {
		if !slices.Equal(inputs[0].Shape, in.Shape) {
			return nil, fmt.Errorf("the branches of a sum give different shapes, %v and %v", inputs[0].Shape, in.Shape)
		}
	}
	return g.append(Add{}, inputs[0].Shape, inputs...)
}

// Cat joins its inputs along the channels.
type Cat struct{}

// Kind implements [Op].
func (Cat) Kind() string { return "concat" }

func (Cat) join(_ pass, in []*torch.Tensor) *torch.Tensor { return torch.Cat(1, in...) }

// Cat adds a node that joins two or more earlier ones.
func (g *Graph) Cat(inputs ...*Node) (*Node, error) {
	shape := slices.Clone(inputs[0].Shape)
	for _, in := range inputs[1:] {
		if !slices.Equal(shape[1:], in.Shape[1:]) {
			return nil, fmt.Errorf("the branches of a concat give different sizes, %v and %v", shape, in.Shape)
		}
		shape[0] += in.Shape[0]
	}
	return g.append(Cat{}, shape, inputs...)
}

func (Add) traits(_, _ []int) Traits { return Traits{Role: Join, Name: "residual sums"} }
func (Cat) traits(_, _ []int) Traits { return Traits{Role: Join, Name: "concatenated branches"} }

func (Add) python(c call) string { return strings.Join(c.in, " + ") }
func (Cat) python(c call) string { return "torch.cat([" + strings.Join(c.in, ", ") + "], 1)" }
