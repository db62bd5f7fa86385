package onnx

import (
	"fmt"
	"maps"
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
)

// advice is the way out for a model that advgap cannot translate.
const advice = "export the model with torch.export, or serve it from Python as FILE.py:NAME"

// A node applies one of ONNX's operators.
type node struct {
	*reader
	encoded         message
	name, operator  string
	inputs, outputs []string

	// These hold while one of its outputs is translated.
	output     int
	attributes map[string]message
	unread     map[string]bool // the attributes and inputs that the translation has not asked for
}

func (r *reader) newNode(encoded message) *node {
	n := &node{reader: r, encoded: encoded, operator: encoded.text(nodeOperator)}
	n.name = torchfile.Printable(fmt.Sprintf("%.120s", encoded.text(nodeName)))
	if domain := encoded.text(nodeDomain); !isStandard(domain) {
		n.operator = domain + "." + n.operator
	}
	text := func(m message) string { return string(m) }
	n.inputs, n.outputs = lists.Each(encoded.list(nodeInputs), text), lists.Each(encoded.list(nodeOutputs), text)
	require(max(len(n.inputs), len(n.outputs)) <= maxPorts, "%v is over the limit of %d inputs or outputs", n, maxPorts)
	return n
}

func (n *node) String() string {
	operator := torchfile.Printable(fmt.Sprintf("%.80s", n.operator))
	if n.name == "" {
		return fmt.Sprintf("the %s node that gives %.80q", operator, lastOr(n.outputs, ""))
	}
	return fmt.Sprintf("the %s node %q", operator, n.name)
}

// translate returns one of a node's outputs. It refuses any attribute or input that the translation did not read,
// so what a later opset adds to an operator is never silently left out.
func (n node) translate(output int) *value {
	translation := operators[n.operator]
	require(translation != nil, "advgap does not run the operator %.80q; %s", n.operator, advice)
	n.supports(output == 0 || n.operator == "Split" || n.operator == "If", "its output %d", output)
	n.output, n.attributes, n.unread = output, map[string]message{}, map[string]bool{}
	for _, attribute := range n.encoded.list(nodeAttributes) {
		name := attribute.text(attributeName)
		n.attributes[name], n.unread[attributeLabel(name)] = attribute, true
	}
	for i, name := range n.inputs {
		if name != "" {
			n.unread[inputLabel(i)] = true
		}
	}
	v := translation(&n)
	n.supports(len(n.unread) == 0, "%s", lastOr(slices.Sorted(maps.Keys(n.unread)), ""))
	return v
}

func attributeLabel(name string) string { return fmt.Sprintf("its attribute %.40q", name) }

func inputLabel(i int) string { return fmt.Sprint("its input ", i) }

// supports refuses a use of an operator that is valid, and that advgap has no translation of.
func (n *node) supports(holds bool, format string, args ...any) {
	if !holds {
		failf("advgap does not support %s; %s", fmt.Sprintf(format, args...), advice)
	}
}

// optional returns an input, or nil if it is left out.
func (n *node) optional(i int) *value {
	if i >= len(n.inputs) || n.inputs[i] == "" {
		return nil
	}
	delete(n.unread, inputLabel(i))
	return n.named(n.inputs[i])
}

func (n *node) in(i int) *value {
	v := n.optional(i)
	require(v != nil, "it lacks its input %d", i)
	return v
}

// allInputs returns one or more.
func (n *node) allInputs() []*value { return lists.Each(span(0, max(len(n.inputs), 1)), n.in) }

func (n *node) attribute(name string) (attribute message, given bool) {
	delete(n.unread, attributeLabel(name))
	attribute, given = n.attributes[name]
	return attribute, given
}

// ignore accepts attributes that do not change the result.
func (n *node) ignore(names ...string) {
	for _, name := range names {
		n.attribute(name)
	}
}

func (n *node) int(name string, usual int) int {
	if attribute, given := n.attribute(name); given {
		return attribute.int(attributeInt)
	}
	return usual
}

func (n *node) flag(name string, usual bool) bool {
	value := n.int(name, map[bool]int{true: 1}[usual])
	require(value == 0 || value == 1, "its %s is %d, not 0 or 1", name, value)
	return value == 1
}

func (n *node) float(name string, usual float64) float64 {
	if attribute, given := n.attribute(name); given {
		return number.Widen(lastOr(number.Decode[float32](attribute.reals(attributeFloat)), 0))
	}
	return usual
}

func (n *node) text(name, usual string) string {
	if attribute, given := n.attribute(name); given {
		return attribute.text(attributeText)
	}
	return usual
}

func (n *node) ints(name string, usual []int) []int {
	if attribute, given := n.attribute(name); given {
		return attribute.ints(attributeInts)
	}
	return usual
}

func (n *node) floats(name string) []float64 {
	attribute, _ := n.attribute(name)
	return number.Convert[float64](number.Decode[float32](attribute.reals(attributeFloats)))
}

// intsOrInput returns a list that is an attribute in early opsets and an input in later ones, or nil.
func (n *node) intsOrInput(name string, input int) []int {
	if v := n.optional(input); v != nil {
		return elements[int](n.reader, v)
	}
	return n.ints(name, nil)
}

// floatOrInput is [node.intsOrInput] for one number.
func (n *node) floatOrInput(name string, input int, usual float64) float64 {
	if v := n.optional(input); v != nil {
		return item[float64](n.reader, v)
	}
	return n.float(name, usual)
}

// axisOf counts an axis from the front.
func axisOf(axis, rank int) int {
	require(axis >= -rank && axis < rank, "a tensor of %d dimensions has no axis %d", rank, axis)
	return (axis + rank) % rank
}

func axesOf(axes []int, rank int) []int {
	axes = lists.Each(axes, func(axis int) int { return axisOf(axis, rank) })
	require(len(slices.Compact(slices.Sorted(slices.Values(axes)))) == len(axes), "it names an axis twice")
	return axes
}
