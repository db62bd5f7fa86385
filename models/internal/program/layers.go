package program

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
)

// A layerRule lowers a step to layers, or returns nil if this use of the operator is none.
type layerRule func(l *lowering, s Step) *graph.Node

var layerRules map[string]layerRule

func init() { // The rules lower their inputs, and so refer to the table.
	layerRules = map[string]layerRule{
		"conv2d": conv, "convolution": conv, "linear": linear,
		"batch_norm": batchNorm, "_native_batch_norm_legit_no_training": batchNorm,
		"layer_norm": layerNorm, "native_layer_norm": layerNorm,
		"max_pool2d": maxPool, "max_pool2d_with_indices": maxPool, "avg_pool2d": avgPool,
		"adaptive_avg_pool2d": globalPool, "_adaptive_avg_pool2d": globalPool, "mean": globalPool,
		"flatten": flatten, "reshape": flatten, "squeeze": flatten, "dropout": dropout, "pad": subsample, "constant_pad_nd": subsample,
		"mul": swish, "add": sum, "cat": concat, "concat": concat, "pixel_unshuffle": pixelUnshuffle,
	}
	for _, name := range graph.Activations() {
		layerRules[name] = activation
	}
}

func (s Step) input() Ref { return cmp.Or(s.Args["input"].Tensor, s.Args["self"].Tensor) }

// layerName is the name of the layer whose weight the step reads.
func (s Step) layerName() string { return strings.TrimSuffix(s.Args["weight"].Tensor.Key, ".weight") }

func (s Step) has(key string) bool { return s.Args[key].Tensor != Ref{} }

func (s Step) flag(key string, usual bool) bool { return *cmp.Or(s.Args[key].Bool, &usual) }

// Number is a numeric argument, or usual if it is not given.
func (s Step) Number(key string, usual float64) float64 {
	if n := s.Args[key].Int; n != nil {
		return float64(*n)
	}
	return float64(*cmp.Or(s.Args[key].Float, new(Float(usual))))
}

// square is an argument that is the same along both axes, or −1, which no layer takes.
func (s Step) square(key string, usual int) int {
	a := s.Args[key]
	switch {
	case a.Text != nil || len(a.Ints) > 0 && slices.Min(a.Ints) != slices.Max(a.Ints):
		return -1
	case len(a.Ints) > 0:
		return a.Ints[0]
	}
	return *cmp.Or(a.Int, &usual)
}

// zeroPadding returns the amounts by which a step pads with zeros, or nil.
func (s Step) zeroPadding() []int {
	if s.Name() != "pad" && s.Name() != "constant_pad_nd" || *cmp.Or(s.Args["mode"].Text, new("constant")) != "constant" || s.Number("value", 0) != 0 {
		return nil
	}
	return s.Args["pad"].Ints
}

func conv(l *lowering, s Step) *graph.Node {
	shape, in := l.tensors[s.Args["weight"].Tensor.Key].Shape, s.input()
	if len(shape) != 4 || s.flag("transposed", false) {
		return nil
	}
	c := graph.Conv{Name: s.layerName(), Out: shape[0], Kernel: shape[2], Stride: s.square("stride", 1), Padding: s.square("padding", 0), Bias: s.has("bias")}
	c.Groups, c.Dilation = int(s.Number("groups", 1)), s.square("dilation", 1)
	if shape[3] != shape[2] {
		c.Width = shape[3]
	}
	if mode := s.Args["padding"].Text; mode != nil {
		if c.Padding = 0; *mode == "same" {
			rows, columns := c.Dilation*(shape[2]-1), c.Dilation*(shape[3]-1)
			c.Padding = min(rows, columns) / 2
			rows, columns = rows-2*c.Padding, columns-2*c.Padding
			c.Pad = [4]int{columns / 2, columns - columns/2, rows / 2, rows - rows/2}
		}
	} else if pad := l.Step(in).zeroPadding(); len(pad) == 4 && slices.Min(pad) >= 0 {
		c.Pad, in = [4]int(pad), l.Step(in).input()
	}
	if axes := s.Args["padding"].Ints; len(axes) == 2 {
		c.Padding = slices.Min(axes)
		for side := range c.Pad {
			c.Pad[side] += axes[1-side/2] - c.Padding
		}
	}
	return l.apply(s, in, c)
}

func linear(l *lowering, s Step) *graph.Node {
	if len(s.Shape) != 2 {
		return nil
	}
	return l.apply(s, s.input(), graph.Linear{Name: s.layerName(), Out: s.Shape[1], Bias: s.has("bias")})
}

func batchNorm(l *lowering, s Step) *graph.Node {
	if eps := s.Number("eps", 0); eps > 0 {
		return l.apply(s, s.input(), graph.BatchNorm{Name: s.layerName(), Eps: eps})
	}
	return nil
}

func layerNorm(l *lowering, s Step) *graph.Node {
	if eps, dims := s.Number("eps", 1e-5), len(s.Args["normalized_shape"].Ints); eps > 0 && dims == len(s.Shape)-1 && dims != 2 {
		return l.apply(s, s.input(), graph.LayerNorm{Name: s.layerName(), Eps: eps, Whole: dims > 1})
	}
	return nil
}

func activation(l *lowering, s Step) *graph.Node {
	name := s.Name()
	if slope := s.Number("negative_slope", math.NaN()); !math.IsNaN(slope) {
		name += ":" + number.Format(slope)
	}
	a, err := graph.ParseActivation(name)
	usual := s.Number("alpha", 1) == 1 && s.Number("scale", 1) == 1 && s.Number("input_scale", 1) == 1
	if err != nil || !usual || *cmp.Or(s.Args["approximate"].Text, new("none")) != "none" {
		return nil
	}
	return l.apply(s, s.input(), a)
}

// activationName names a step that no layer stands for, if it is an activation that the graph can fuse.
func (l *lowering) activationName(s Step) string {
	switch name := s.Name(); {
	case !l.inFloat32(s) || len(s.Refs()) != 1 || !l.batched[s.input()]:
	case name == "hardswish" || name == "relu6":
		return name
	case name == "hardtanh" && s.Number("min_val", -1) == 0 && s.Number("max_val", 1) == 6:
		return "relu6"
	}
	return ""
}

// swish is x·sigmoid(x), as networks from before PyTorch's SiLU write it.
func swish(l *lowering, s Step) *graph.Node {
	for _, pair := range [][2]Ref{{s.input(), s.Args["other"].Tensor}, {s.Args["other"].Tensor, s.input()}} {
		if gate := l.Step(pair[1]); gate.Name() == "sigmoid" && gate.input() == pair[0] {
			return l.apply(s, pair[0], graph.Activation("silu"))
		}
	}
	return nil
}

// roundsUp reports whether a step's ceil_mode gives it another shape than a pool that rounds down.
func (l *lowering) roundsUp(s Step, down graph.Layer) bool {
	out, err := down.Output(perImage(l.Step(s.input()).Shape))
	return err == nil && s.flag("ceil_mode", false) && !slices.Equal(out, perImage(s.Shape))
}

func maxPool(l *lowering, s Step) *graph.Node {
	if s.square("dilation", 1) != 1 {
		return nil
	}
	p := graph.MaxPool{Kernel: s.square("kernel_size", -1), Stride: s.square("stride", 0), Padding: s.square("padding", 0)}
	p.Ceil = l.roundsUp(s, p)
	return l.apply(s, s.input(), p)
}

func avgPool(l *lowering, s Step) *graph.Node {
	if s.Args["divisor_override"].Int != nil {
		return nil
	}
	p := graph.AvgPool{
		Kernel: s.square("kernel_size", -1), Stride: s.square("stride", 0), Padding: s.square("padding", 0), CountPadding: s.flag("count_include_pad", true),
	}
	p.Ceil = l.roundsUp(s, p)
	return l.apply(s, s.input(), p)
}

func globalPool(l *lowering, s Step) *graph.Node {
	dims := s.Args["dim"].Ints
	if s.Name() == "mean" && (len(dims) != 2 || (dims[0]+4)%4+(dims[1]+4)%4 != 2+3) {
		return nil
	}
	if len(s.Shape) == 2 {
		return l.apply(s, s.input(), graph.GlobalAvgPool{}, graph.Flatten{})
	}
	return l.apply(s, s.input(), graph.GlobalAvgPool{})
}

func flatten(l *lowering, s Step) *graph.Node {
	if in := l.Step(s.input()).Shape; len(in) == 0 || in[0] != l.Steps[0].Shape[0] || len(in) != 4 && len(in) != 2 {
		return nil
	}
	return l.apply(s, s.input(), graph.Flatten{})
}

func dropout(l *lowering, s Step) *graph.Node {
	return l.apply(s, s.input(), graph.Dropout{P: s.Number("p", 0)})
}

// subsample is F.pad(x[:, :, ::n, ::n], (0, 0, 0, 0, c, c)), the shortcut of He et al.'s CIFAR ResNets.
func subsample(l *lowering, s Step) *graph.Node {
	pad, columns := s.zeroPadding(), l.Step(s.input())
	rows := l.Step(columns.input())
	stride := int(rows.Number("step", 1))
	strides := func(slice Step, dim float64) bool {
		return slice.Name() == "slice" && slice.Number("dim", 0) == dim && slice.Number("start", 0) == 0 && int(slice.Number("step", 1)) == stride
	}
	if len(pad) != 6 || !slices.Equal(pad, []int{0, 0, 0, 0, pad[4], pad[4]}) || pad[4] < 0 || !strides(rows, 2) || !strides(columns, 3) {
		return nil
	}
	return l.apply(s, rows.input(), graph.Subsample{Stride: stride, PadChannels: pad[4]})
}

// branches lowers the inputs of a join, or returns nil unless each has the batch first and passes a test.
func (l *lowering) branches(s Step, refs []Ref, fits func(shape []int) bool) (nodes []*graph.Node) {
	if len(refs) < 2 || len(s.Shape) < 2 || slices.ContainsFunc(refs, func(r Ref) bool {
		shape := l.Step(r).Shape
		return !l.batched[r] || len(shape) != len(s.Shape) || shape[0] != s.Shape[0] || slices.Contains(shape, 0) || !fits(shape)
	}) {
		return nil
	}
	for _, r := range refs {
		nodes = append(nodes, l.node(r))
	}
	return nodes
}

func sum(l *lowering, s Step) *graph.Node {
	same := func(shape []int) bool { return slices.Equal(shape, s.Shape) && s.Number("alpha", 1) == 1 }
	if nodes := l.branches(s, []Ref{s.input(), s.Args["other"].Tensor}, same); nodes != nil && l.err == nil {
		return l.keep(l.graph.Add(nodes...))
	}
	return nil
}

func concat(l *lowering, s Step) *graph.Node {
	if n := maxMin(l, s); n != nil {
		return n
	}
	dim := int(s.Number("dim", 0))
	alongChannels := func(shape []int) bool { return dim == 1 || dim == 1-len(shape) }
	if nodes := l.branches(s, s.Args["tensors"].Tensors, alongChannels); nodes != nil && l.err == nil {
		return l.keep(l.graph.Cat(nodes...))
	}
	return nil
}
