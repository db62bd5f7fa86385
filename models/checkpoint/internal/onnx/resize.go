package onnx

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/torch"
)

// A resampling is what Resize does to one axis. Its arithmetic is onnxruntime's, in float32, since the last bit decides
// which pixel is the nearest.
type resampling struct {
	in, out int
	scale   float32
}

// sources maps a coordinate_transformation_mode to the place in the input that an output position stands for.
var sources = map[string]func(r resampling, x float32) float32{
	"asymmetric":           func(r resampling, x float32) float32 { return x / r.scale },
	"tf_half_pixel_for_nn": func(r resampling, x float32) float32 { return (x + 0.5) / r.scale },
	"half_pixel":           func(r resampling, x float32) float32 { return (x+0.5)/r.scale - 0.5 },
	"align_corners": func(r resampling, x float32) float32 {
		return x * float32(r.in-1) / float32(max(r.out-1, 1))
	},
	"pytorch_half_pixel": func(r resampling, x float32) float32 {
		if r.out == 1 {
			return 0
		}
		return (x+0.5)/r.scale - 0.5
	},
}

var roundings = map[string]func(float64) float64{
	"floor": math.Floor, "ceil": math.Ceil,
	"round_prefer_floor": func(x float64) float64 { return math.Ceil(x - 0.5) },
	"round_prefer_ceil":  func(x float64) float64 { return math.Floor(x + 0.5) },
}

// resize treats each axis in turn, by picking elements or by a matrix. That covers conventions which libtorch lacks.
func resize(n *node) *value {
	n.ignore("extrapolation_value") // Only tf_crop_and_resize has a use for it, or for the input roi.
	n.supports(!n.flag("antialias", false), "antialias")
	n.supports(n.text("keep_aspect_ratio_policy", "stretch") == "stretch", "keep_aspect_ratio_policy")
	x, mode := n.in(0), n.text("mode", "nearest")
	transformation, rounding := "asymmetric", "floor"
	if n.opset >= 11 {
		transformation = n.text("coordinate_transformation_mode", "half_pixel")
		rounding = n.text("nearest_mode", "round_prefer_floor")
	}
	source, round, kernel := sources[transformation], roundings[rounding], n.kernel(mode)
	excludeOutside := n.flag("exclude_outside", false)
	n.supports(source != nil && round != nil, "%.30q with %.30q", transformation, rounding)
	for axis, r := range n.resamplings(x) {
		if r.scale == 1 {
			continue
		}
		n.charge([]int{r.out}, torch.Float64)
		places := lists.Each(span(0, r.out), func(i int) float64 { return float64(source(r, float32(i))) })
		if kernel != nil {
			x = n.interpolated(x, axis, places, kernel, excludeOutside)
			continue
		}
		n.supports(n.opset >= 11 || r.scale > 1, "shrinking to the nearest pixel before opset 11")
		nearest := func(place float64) int { return int(max(min(round(place), float64(r.in-1)), 0)) }
		x = n.selected(x, axis, lists.Each(places, nearest))
	}
	return x
}

// kernel returns the weight of a pixel at some distance, or nil for the nearest pixel alone.
func (n *node) kernel(mode string) func(distance float64) float64 {
	a := n.float("cubic_coeff_a", -0.75)
	switch mode {
	case "linear":
		return func(d float64) float64 { return max(1-d, 0) }
	case "cubic":
		return func(d float64) float64 {
			if d <= 1 {
				return ((a+2)*d-(a+3))*d*d + 1
			}
			return a * (((d-5)*d+8)*d - 4)
		}
	}
	n.supports(mode == "nearest", "the mode %.20q", mode)
	return nil
}

// resamplings has one for each axis.
func (n *node) resamplings(x *value) []resampling {
	scales, place := n.floats("scales"), 1
	var sizes []int
	if n.opset >= 11 {
		n.optional(1)
		sizes, place = n.intsOrInput("sizes", 3), 2
	}
	if v := n.optional(place); v != nil {
		scales = elements[float64](n.reader, v)
	}
	axes := axesOf(n.ints("axes", span(0, x.rank())), x.rank())
	require(len(sizes)+len(scales) == len(axes) && len(sizes)*len(scales) == 0, "its sizes do not fit %v", x.shape)
	all := slices.Repeat([]resampling{{scale: 1}}, x.rank())
	for i, axis := range axes {
		r := resampling{in: x.shape[axis]}
		if len(sizes) > 0 {
			r.out, r.scale = sizes[i], float32(sizes[i])/float32(r.in)
		} else {
			r.out, r.scale = int(float32(scales[i])*float32(r.in)), float32(scales[i])
		}
		require(r.in > 0 && r.out > 0 && r.out <= maxWindow, "it cannot resize an axis of %d to %d", r.in, r.out)
		all[axis] = r
	}
	return all
}

// interpolated mixes the four pixels around each place. The edge stands in for one outside, unless excluded.
func (r *reader) interpolated(x *value, axis int, places []float64, kernel func(float64) float64, exclude bool) *value {
	in, out, last := x.shape[axis], len(places), x.rank()-1
	r.charge([]int{in, out}, torch.Float64)
	matrix := make([]float64, in*out)
	for column, place := range places {
		first := int(math.Floor(place)) - 1
		taps := lists.Where(span(first, first+4), func(i int) bool { return !exclude || i >= 0 && i < in })
		weight, total := func(i int) float64 { return kernel(math.Abs(place - float64(i))) }, 0.0
		for _, i := range taps {
			total += weight(i)
		}
		for _, i := range taps {
			matrix[borders["edge"](i, in)*out+column] += weight(i) / total
		}
	}
	swap := with(with(span(0, x.rank()), axis, last), last, axis)
	x = r.transposed(x, swap...)
	a := args{"self": x, "other": r.realConstant(matrix, x.dtype, in, out)}
	return r.transposed(r.apply("matmul", with(x.shape, last, out), a), swap...)
}
