package program

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
)

// A call is written in Python for the module of internal/pymodule, which defines the helpers and the variables
// n, the number of images, and device. A file's text is quoted, or else must match pythonName.

var pythonName = regexp.MustCompile(`^\w+(\.\w+)?$`)

// python is [call.forward] as an expression. The shapes are those of the inputs in a pass.
func (c *call) python(in []string, shapes [][]int, stored []graph.Param) (string, error) {
	keys := slices.Sorted(maps.Keys(c.Args))
	for _, name := range append([]string{c.Op}, keys...) {
		if !pythonName.MatchString(name) {
			return "", fmt.Errorf("%s names an operator or argument %.80q, which PyTorch lacks", Place(c.Module), name)
		}
	}
	change := c.batchChange(func(i int) []int { return shapes[i] })
	tensor := func(key string, r Ref) (name string) {
		var shape []int
		if i := c.operand(r); i >= 0 {
			name, shape = in[i], shapes[i]
		} else if i := slices.IndexFunc(stored, func(p graph.Param) bool { return p.Key == r.Key }); i >= 0 {
			name, shape = fmt.Sprintf("held(self, %+q)", r.Key), stored[i].Shape
		} else {
			return "None"
		}
		switch {
		case c.mayRepeat(key, r) && change.repeats(shape):
			spread := c.sizes(shape, change.scaled(shape, change.dim))
			name += fmt.Sprintf(".narrow(%d, 0, 1).expand(%s)", change.dim, spread)
		case c.eachImage && shapes[len(in)-1][0] != c.batch && len(shape) == len(c.Shape):
			name += "[:1]"
		}
		if c.Type.IsHalf() && key == "input" {
			name += ".contiguous()"
		}
		return name
	}
	args := map[string]string{}
	for key, a := range c.Args {
		args[key] = a.python(func(r Ref) string { return tensor(key, r) })
	}
	switch name := c.Name(); {
	case c.Op == StraightThrough:
		return fmt.Sprintf("straight_through(%s, %s)", args["self"], args["other"]), nil
	case c.eachImage:
		return c.pythonDraw(args, c.sizes(c.Shape, slices.Concat(shapes[len(in)-1][:1], c.Shape[1:]))), nil
	case c.IsRandom():
		return c.pythonDraw(args, c.sizes(c.Shape, change.expanded(c.Shape))), nil
	case name == "reshape":
		args["shape"] = c.sizes(c.Shape, change.reshaped(c.Shape))
	case name == "expand":
		args["size"] = c.sizes(c.Shape, change.expanded(c.Shape))
	case name == "batch_norm" && c.Args["running_mean"].Tensor.Key != "":
		args["training"] = "self.training"
	case name == "batch_norm":
		args["training"] = pythonBool(!c.has("running_mean"))
	}
	if c.lacksDerivative() {
		return c.pythonCall(args) + ".detach()", nil
	}
	return c.pythonCall(args), nil
}

func (c *call) pythonCall(args map[string]string) string {
	op := c.Op
	if op == c.Name() {
		op += ".default"
	}
	named := lists.Each(slices.Sorted(maps.Keys(args)), func(key string) string { return ", " + key + "=" + args[key] })
	return fmt.Sprintf("call(aten.%s, device%s)[%d]", op, strings.Join(named, ""), c.Result)
}

// pythonDraw is [call.draw] with PyTorch's own generator.
func (c *call) pythonDraw(args map[string]string, shape string) string {
	arg := func(key string, usual float64) string {
		if c.has(key) {
			return args[key] + ".detach()"
		}
		return pythonFloat(Float(c.Number(key, usual)))
	}
	size, rows := shape+", device=device", ".expand(*"+shape+"[:-1], -1)"
	var drawn string
	switch name := strings.TrimPrefix(strings.TrimSuffix(c.Name(), "_like"), "native_"); name {
	case "rand", "uniform":
		drawn = fmt.Sprintf("torch.rand(%s) * (%s - %[3]s) + %[3]s", size, arg("to", 1), arg("from", 0))
	case "randn", "normal", "normal_functional":
		drawn = fmt.Sprintf("torch.randn(%s) * %s + %s", size, arg("std", 1), arg("mean", 0))
	case "randint":
		drawn = fmt.Sprintf("(torch.rand(%s, dtype=torch.float64) * (%s - %[3]s)).floor() + %[3]s",
			size, arg("high", 1), arg("low", 0))
	case "randperm":
		drawn = fmt.Sprintf("torch.randperm(*%s)", size)
	case "bernoulli":
		p := arg("self", 0)
		if c.ReadsOnlyShape() {
			p = arg("p", 0.5)
		}
		drawn = fmt.Sprintf("torch.rand(%s) < %s", size, p)
	case "exponential":
		drawn = fmt.Sprintf("torch.empty(%s).exponential_(%s)", size, arg("lambd", 1))
	case "multinomial":
		drawn = fmt.Sprintf("%s%s.multinomial(%s[-1], %s)",
			args["self"], rows, shape, pythonBool(c.flag("replacement", false)))
	case "rrelu":
		drawn = fmt.Sprintf("torch.rrelu(%s.expand(%s), %s, %s, True)",
			args["self"], shape, arg("lower", 1.0/8), arg("upper", 1.0/3))
	case "scaled_dot_product_attention":
		args["query"] += rows
		drawn = c.pythonCall(args)
	default: // The kinds of dropout remain.
		drawn = fmt.Sprintf("aten.%s.default(%s.expand(%s), %s, True)", name, args["input"], shape, arg("p", 0))
	}
	if c.Type == Float32 {
		return "(" + drawn + ").to(dtype)"
	}
	return fmt.Sprintf("(%s).to(torch.%v)", drawn, c.Type.dtype())
}

// sizes writes a recorded shape, with a multiple of n wherever another batch changed it.
func (c *call) sizes(recorded, changed []int) string {
	sizes := lists.Each(recorded, strconv.Itoa)
	for dim, size := range recorded {
		if size != changed[dim] {
			sizes[dim] = strings.TrimSuffix(fmt.Sprint("n * ", size/c.batch), " * 1")
		}
	}
	return pythonList(sizes)
}

func (a Arg) python(tensor func(Ref) string) string {
	switch {
	case a.Tensors != nil:
		return pythonList(lists.Each(a.Tensors, tensor))
	case a.Floats != nil:
		return pythonList(lists.Each(a.Floats, pythonFloat))
	case a.Ints != nil:
		return pythonList(lists.Each(a.Ints, strconv.Itoa))
	case a.Int != nil:
		return strconv.Itoa(*a.Int)
	case a.Float != nil:
		return pythonFloat(*a.Float)
	case a.Bool != nil:
		return pythonBool(*a.Bool)
	case a.Text != nil:
		return strconv.QuoteToASCII(*a.Text)
	}
	return tensor(a.Tensor)
}

func pythonList(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func pythonBool(b bool) string { return map[bool]string{true: "True", false: "False"}[b] }

// pythonFloat keeps the point of a whole number, on which the type of a result may depend.
func pythonFloat(f Float) string {
	text := strconv.FormatFloat(float64(f), 'g', -1, 64)
	switch {
	case math.IsInf(float64(f), 0) || math.IsNaN(float64(f)):
		return fmt.Sprintf("float(%q)", text)
	case !strings.ContainsAny(text, ".e"):
		return text + ".0"
	}
	return text
}
