package onnx

import (
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/lists"
)

// maxWindow limits a kernel, a stride, a dilation and padding, so that no size computed from them overflows.
const maxWindow = 1 << 20

// A window slides over the axes that follow the channels. Each list has an entry for each of those.
type window struct {
	in, kernel, stride, dilation []int
	begin, end                   []int // the padding
}

// sizes reads an attribute that has so many small integers.
func (n *node) sizes(name string, count, least int) []int {
	values := n.ints(name, slices.Repeat([]int{least}, count))
	require(len(values) == count && slices.Min(values) >= least && slices.Max(values) <= maxWindow,
		"its %s must be %d numbers from %d to %d", name, count, least, maxWindow)
	return values
}

// window reads the attributes that convolutions and pools share. A convolution's kernel is that of its weight.
func (n *node) window(x, weight *value) window {
	axes := x.rank() - 2
	n.supports(axes >= 1 && axes <= 3 && x.size() > 0, "an input of shape %v", x.shape)
	w := window{in: x.shape[2:], kernel: n.sizes("kernel_shape", axes, 1), stride: n.sizes("strides", axes, 1)}
	if w.dilation = n.sizes("dilations", axes, 1); weight != nil {
		require(weight.rank() == x.rank() && weight.size() > 0, "its weight %v does not fit %v", weight.shape, x.shape)
		w.kernel = weight.shape[2:]
	}
	pads := n.sizes("pads", 2*axes, 0)
	w.begin, w.end = pads[:axes], pads[axes:]
	switch mode := n.text("auto_pad", "NOTSET"); mode {
	case "NOTSET", "":
	case "VALID":
		clear(pads)
	case "SAME_UPPER", "SAME_LOWER":
		for i, length := range w.in {
			total := (length-1)/w.stride[i]*w.stride[i] + w.reach(i) - length
			// onnxruntime then moves a pool's windows, and TensorFlow does not.
			n.supports(total >= -1 || weight != nil, "auto_pad with a stride that skips the last pixels")
			total = max(total, 0)
			if w.begin[i], w.end[i] = total/2, total-total/2; mode == "SAME_LOWER" {
				w.begin[i], w.end[i] = w.end[i], w.begin[i]
			}
		}
	default:
		failf("its auto_pad is %.20q", mode)
	}
	return w
}

// reach is the length that the dilated kernel covers.
func (w window) reach(axis int) int { return (w.kernel[axis]-1)*w.dilation[axis] + 1 }

// out returns the lengths that the window leaves. A last window that is rounded up must begin before the padding.
func (w window) out(roundUp bool) []int {
	return lists.Each(span(0, len(w.in)), func(i int) int {
		room := w.begin[i] + w.in[i] + w.end[i] - w.reach(i)
		if roundUp {
			room += w.stride[i] - 1
		}
		if room < 0 {
			return 0
		}
		last := room / w.stride[i]
		if roundUp && last*w.stride[i] >= w.begin[i]+w.in[i] {
			last--
		}
		return last + 1
	})
}

func (w window) shape(x *value, channels int, roundUp bool) []int {
	out := w.out(roundUp)
	require(slices.Min(out) > 0, "its window of %v is larger than its input %v", w.kernel, x.shape)
	return append([]int{x.shape[0], channels}, out...)
}

func (n *node) bias(channels int) *value {
	bias := n.optional(2)
	require(bias == nil || slices.Equal(bias.shape, []int{channels}), "its bias does not fit %d channels", channels)
	return bias
}

func conv(n *node) *value {
	x, weight, groups := n.in(0), n.in(1), n.int("group", 1)
	w := n.window(x, weight)
	require(groups > 0 && weight.shape[0]%groups == 0 && weight.shape[1]*groups == x.shape[1],
		"its weight %v in %d groups does not fit %v", weight.shape, groups, x.shape)
	shape, padding := w.shape(x, weight.shape[0], false), w.begin
	if !slices.Equal(w.begin, w.end) {
		x, padding = n.padded(x, w.begin, w.end, 0), make([]int, len(w.in))
	}
	return n.apply(fmt.Sprintf("conv%dd", len(w.in)), shape, args{
		"input": x, "weight": weight, "bias": n.bias(shape[1]),
		"stride": w.stride, "padding": padding, "dilation": w.dilation, "groups": groups,
	})
}

// convTranspose computes the whole result, and then takes the padding off.
func convTranspose(n *node) *value {
	x, weight, groups := n.in(0), n.in(1), n.int("group", 1)
	n.supports(n.text("auto_pad", "NOTSET") == "NOTSET", "auto_pad")
	w := n.window(x, weight)
	require(groups > 0 && x.shape[1]%groups == 0 && weight.shape[0] == x.shape[1],
		"its weight %v in %d groups does not fit %v", weight.shape, groups, x.shape)
	shape, extra := []int{x.shape[0], weight.shape[1] * groups}, n.sizes("output_padding", len(w.in), 0)
	for i, length := range w.in {
		shape = append(shape, (length-1)*w.stride[i]+w.reach(i)+extra[i])
		w.begin[i], w.end[i] = -w.begin[i], -w.end[i]
	}
	return n.padded(n.apply("convolution", shape, args{
		"input": x, "weight": weight, "bias": n.bias(shape[1]), "stride": w.stride, "padding": make([]int, len(w.in)),
		"dilation": w.dilation, "transposed": true, "output_padding": extra, "groups": groups,
	}), w.begin, w.end, 0)
}

// A pool is a window with the shape of its result.
type pool struct {
	window
	op    string
	shape []int
}

func (n *node) pool(kind string) pool {
	x := n.in(0)
	_, hasKernel := n.attributes["kernel_shape"]
	require(hasKernel, "it has no kernel_shape")
	w := n.window(x, nil)
	return pool{w, fmt.Sprintf("%s_pool%dd", kind, len(w.in)), w.shape(x, x.shape[1], n.flag("ceil_mode", false))}
}

// native returns the arguments under which libtorch's pool has the same windows, or nil. It pads both ends alike.
func (p pool) native(x *value) args {
	even := p.window
	even.end = p.begin
	for i, padding := range p.begin {
		if 2*padding > p.kernel[i] {
			return nil
		}
	}
	for _, roundUp := range []bool{false, true} {
		if slices.Equal(even.out(roundUp), p.shape[2:]) {
			a := p.onPadded(x)
			a["padding"], a["ceil_mode"] = p.begin, roundUp
			return a
		}
	}
	return nil
}

// overhang is how far the last window reaches past the input.
func (p pool) overhang() []int {
	return lists.Each(span(0, len(p.in)), func(i int) int {
		return (p.shape[2+i]-1)*p.stride[i] + p.reach(i) - p.begin[i] - p.in[i]
	})
}

// onPadded returns the arguments for an input that has all its padding.
func (p pool) onPadded(x *value) args {
	return args{"self": x, "kernel_size": p.kernel, "stride": p.stride}
}

func maxPool(n *node) *value {
	n.ignore("storage_order") // It is that of the indices.
	x, p := n.in(0), n.pool("max")
	a := p.native(x)
	if a == nil {
		a = p.onPadded(n.padded(x, p.begin, p.overhang(), math.Inf(-1)))
	}
	a["dilation"] = p.dilation
	return n.apply(p.op, p.shape, a)
}

func averagePool(n *node) *value {
	x, p, countsPadding := n.in(0), n.pool("avg"), n.flag("count_include_pad", false)
	n.supports(slices.Max(p.dilation) == 1, "a dilated average")
	if a := p.native(x); a != nil && (!countsPadding || slices.Equal(p.begin, p.end)) {
		a["count_include_pad"] = countsPadding
		return n.apply(p.op, p.shape, a)
	}
	// Otherwise the mean over the padded input is divided by the share of each window that counts.
	counted, beyond := n.expanded(n.scalar(1, x), append(ones(2), p.in...)), p.overhang()
	means := n.apply(p.op, p.shape, p.onPadded(n.padded(x, p.begin, beyond, 0)))
	counted = n.padded(counted, p.begin, p.end, map[bool]float64{true: 1}[countsPadding])
	for i := range beyond {
		beyond[i] -= p.end[i]
	}
	counted = n.padded(counted, make([]int, len(beyond)), beyond, 0)
	return n.binary(div, means, n.apply(p.op, append(ones(2), p.shape[2:]...), p.onPadded(counted)))
}
