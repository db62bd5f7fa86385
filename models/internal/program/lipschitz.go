package program

import (
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
)

// nonExpansive lists operators that stretch nothing in L2 if all their other arguments are numbers: each moves, drops or sorts
// values, or applies a function of slope 1 at most.
var nonExpansive = strings.Fields(`
	reshape flatten unflatten squeeze unsqueeze permute transpose movedim moveaxis swapaxes swapdims
	slice select narrow roll flip constant_pad_nd pixel_shuffle pixel_unshuffle channel_shuffle
	sort amax amin max min abs neg clamp clamp_min clamp_max clip hardtanh relu relu6 add sub
`)

// lipschitz is a proven constant of a step that reads one tensor of float32 and no other, or 0 if none is known.
func (l *lowering) lipschitz(s Step) float64 {
	if refs := s.Refs(); len(refs) != 1 || refs[0] != s.Args["self"].Tensor || refs[0].Step == 0 || s.Result != 0 || !l.inFloat32(s) || !l.keepsImagesApart(s) {
		return 0
	}
	switch factor := math.Abs(s.Number("other", 0)); {
	case (s.Name() == "add" || s.Name() == "sub") && factor*math.Abs(s.Number("alpha", 1)) > MaxShift: // In float32 that rounds its input.
	case slices.Contains(nonExpansive, s.Name()) || s.zeroPadding() != nil:
		return 1
	case s.Name() == "mul":
		return factor
	case s.Name() == "div" && s.Args["rounding_mode"].Text == nil && factor > 0:
		return 1 / factor
	}
	return 0
}

// keepsImagesApart reports whether a step leaves the first dimension to the images. A radius would not hold in another batch otherwise.
func (l *lowering) keepsImagesApart(s Step) bool {
	in, batch := l.Step(s.input()).Shape, l.Steps[0].Shape[0]
	if len(in) < 2 || len(s.Shape) < 2 || in[0] != batch || s.Shape[0] != batch || len(s.Args["pad"].Ints) > 2*(len(in)-1) {
		return false
	}
	var dims []int
	for _, key := range []string{"dim", "dims", "dim0", "dim1", "axis0", "axis1", "source", "destination"} {
		if dims = append(dims, s.Args[key].Ints...); s.Args[key].Int != nil {
			dims = append(dims, *s.Args[key].Int)
		}
	}
	first := slices.IndexFunc(dims, func(dim int) bool { return dim%len(in) == 0 })
	switch s.Name() {
	case "permute":
		return first == 0
	case "roll", "amax", "amin", "max", "min", "slice": // Without a dimension they take all, or the first.
		return first < 0 && dims != nil
	}
	return first < 0
}

// maxMin is cat([max(a, b), min(a, b)]), where a and b are the halves of the channels.
func maxMin(l *lowering, s Step) *graph.Node {
	parts, isChannels := s.Args["tensors"].Tensors, func(s Step) bool { return s.Number("dim", 0) == 1 || int(s.Number("dim", 0)) == 1-len(s.Shape) }
	if len(parts) != 2 || !isChannels(s) || len(s.Shape) < 2 {
		return nil
	}
	var in Ref
	for i, names := range [][]string{{"maximum", "max.other"}, {"minimum", "min.other"}} {
		part, starts := l.Step(parts[i]), []int(nil)
		for _, r := range part.Refs() {
			half := l.Step(r)
			if in == (Ref{}) {
				in = half.input()
			}
			if half.Name() != "slice" || !isChannels(half) || half.Number("step", 1) != 1 || half.input() != in || 2*half.Shape[1] != s.Shape[1] {
				return nil
			}
			starts = append(starts, int(half.Number("start", 0)))
		}
		if slices.Sort(starts); !slices.Contains(names, strings.TrimSuffix(part.Op, ".default")) || !slices.Equal(starts, []int{0, s.Shape[1] / 2}) {
			return nil
		}
	}
	return l.apply(s, in, graph.MaxMin{})
}

func pixelUnshuffle(l *lowering, s Step) *graph.Node {
	return l.apply(s, s.input(), graph.PixelUnshuffle{Factor: int(s.Number("downscale_factor", 0))})
}
