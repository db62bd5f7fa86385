package graph

import (
	"fmt"

	"github.com/advgap/advgap/internal/lists"
)

// Python returns the PyTorch expression of a described or [Foreign] node, given the variables that hold its inputs
// and, for a foreign one, their shapes. If the node is a layer with weights, the expression calls its module as
// layer(self, NAME), and module is that module's constructor.
func (n *Node) Python(in []string, shapes [][]int) (expression, module string, err error) {
	if op, foreign := n.Op.(*Foreign); foreign {
		expression, err = op.Python(in, shapes)
		return expression, "", err
	}
	expression = n.Op.(described).python(call{n, in, &module})
	return expression, module, nil
}

// A call is a node that is being written in Python.
type call struct {
	node   *Node
	in     []string
	module *string
}

func (c call) channels() int { return c.node.Inputs[0].Shape[0] }

// functional applies a function of torch.nn.functional to the input, and any further arguments.
func (c call) functional(name, format string, args ...any) string {
	return fmt.Sprintf("nn.functional.%s(%s%s)", name, c.in[0], fmt.Sprintf(format, args...))
}

// layer applies the node's module of torch.nn to x. Go's escapes in its quoted name are Python's too.
func (c call) layer(x, format string, args ...any) string {
	*c.module = "nn." + fmt.Sprintf(format, args...)
	return fmt.Sprintf("layer(self, %+q)(%s)", c.node.Name(), x)
}

func pythonList(values []int) string { return "[" + lists.Join(values, ", ") + "]" }

func pythonBool(b bool) string { return map[bool]string{true: "True", false: "False"}[b] }
