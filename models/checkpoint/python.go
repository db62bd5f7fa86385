package checkpoint

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/advgap/advgap/graph"
)

// An expression is one node as it is being written in Python.
type expression struct {
	module *module
	node   *graph.Node
	in     []string // the variables that hold its inputs
}

func (e expression) channels() int { return e.node.Inputs[0].Shape[0] }

// call applies a function of torch.nn.functional to the input, and any further arguments.
func (e expression) call(function, format string, args ...any) string {
	return fmt.Sprintf("nn.functional.%s(%s%s)", function, e.in[0], fmt.Sprintf(format, args...))
}

// layer declares the node's module of torch.nn, and applies it to x.
func (e expression) layer(x, format string, args ...any) string {
	name := quote(e.node.Name())
	e.module.declare("put(self, %s, nn.%s)", name, fmt.Sprintf(format, args...))
	return fmt.Sprintf("layer(self, %s)(%s)", name, x)
}

// form makes a rule of a function that takes the operator by its own type.
func form[O graph.Op](write func(O, expression) string) func(expression) string {
	return func(e expression) string { return write(e.node.Op.(O), e) }
}

// pythonForms gives each operator's expression in PyTorch.
var pythonForms = graph.Rules[func(expression) string]{
	"sum":             func(e expression) string { return strings.Join(e.in, " + ") },
	"concat":          func(e expression) string { return "torch.cat([" + strings.Join(e.in, ", ") + "], 1)" },
	"flatten":         func(e expression) string { return e.in[0] + ".flatten(1)" },
	"global_avg_pool": func(e expression) string { return e.call("adaptive_avg_pool2d", ", 1") },
	graph.AnyActivation: form(func(a graph.Activation, e expression) string {
		return e.call(a.Kind(), "%s", strings.Replace(string(a)[len(a.Kind()):], ":", ", ", 1))
	}),
	"conv": form(func(c graph.Conv, e expression) string {
		x := e.in[0]
		if c.Pad != [4]int{} {
			x = e.call("pad", ", %s", list(c.Pad[:], strconv.Itoa))
		}
		return e.layer(x, "Conv2d(%d, %d, %d, stride=%d, padding=%d, dilation=%d, groups=%d, bias=%s)",
			e.channels(), c.Out, c.Kernel, c.Stride, c.Padding, max(c.Dilation, 1), max(c.Groups, 1), boolean(c.Bias))
	}),
	"linear": form(func(l graph.Linear, e expression) string {
		return e.layer(e.in[0], "Linear(%d, %d, bias=%s)", e.channels(), l.Out, boolean(l.Bias))
	}),
	"batch_norm": form(func(b graph.BatchNorm, e expression) string {
		return e.layer(e.in[0], "BatchNorm%dd(%d, eps=%g)", min(len(e.node.Shape), 2), e.channels(), cmp.Or(b.Eps, 1e-5))
	}),
	"layer_norm": form(func(l graph.LayerNorm, e expression) string {
		before, after, shape := "", "", e.node.Params()[0].Shape
		if len(shape) < len(e.node.Shape) { // PyTorch normalises the last dimensions.
			before, after = ".permute(0, 2, 3, 1)", ".permute(0, 3, 1, 2)"
		}
		return e.layer(e.in[0]+before, "LayerNorm(%s, eps=%g)", list(shape, strconv.Itoa), cmp.Or(l.Eps, 1e-5)) + after
	}),
	"max_pool": form(func(p graph.MaxPool, e expression) string {
		return e.call("max_pool2d", ", %d, stride=%d, padding=%d", p.Kernel, cmp.Or(p.Stride, p.Kernel), p.Padding)
	}),
	"avg_pool": form(func(p graph.AvgPool, e expression) string {
		return e.call("avg_pool2d", ", %d, stride=%d, padding=%d, count_include_pad=%s", p.Kernel, cmp.Or(p.Stride, p.Kernel), p.Padding, boolean(p.CountPadding))
	}),
	"subsample": form(func(s graph.Subsample, e expression) string {
		return fmt.Sprintf("nn.functional.pad(%s[:, :, ::%d, ::%[2]d], (0, 0, 0, 0, %d, %[3]d))", e.in[0], s.Stride, s.PadChannels)
	}),
	"lrn": form(func(l graph.LRN, e expression) string {
		return e.call("local_response_norm", ", %d, alpha=%g, beta=%g, k=%g", l.Size, l.Alpha, l.Beta, l.K)
	}),
	"dropout": form(func(d graph.Dropout, e expression) string { return e.call("dropout", ", %g, self.training", d.P) }),
}
