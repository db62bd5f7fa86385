// Package resample resizes images with an antialiased filter. On bytes it agrees
// exactly with Pillow, and so with torchvision's Resize of a PIL image.
package resample

import (
	"image"
	"math"
)

// A Kernel weighs an input by its distance from an output.
type Kernel struct {
	radius float64
	weight func(distance float64) float64
}

// Bilinear is the triangle, and Bicubic is Keys's cubic with a = −1/2.
var (
	Bilinear = Kernel{1, func(x float64) float64 { return max(1-x, 0) }}
	Bicubic  = Kernel{2, func(x float64) float64 {
		const a = -0.5
		switch {
		case x < 1:
			return ((a+2)*x-(a+3))*x*x + 1
		case x < 2:
			return (((x-5)*x+8)*x - 4) * a
		}
		return 0
	}}
)

// A Plan resizes images of one size to another, and keeps a window of the result.
type Plan struct {
	from         image.Point
	across, down []filter
}

// NewPlan computes the filters of the window alone, since the rest is never seen.
func NewPlan(k Kernel, from, to image.Point, window image.Rectangle) Plan {
	return Plan{from, k.filters(from.X, to.X, window.Min.X, window.Max.X), k.filters(from.Y, to.Y, window.Min.Y, window.Max.Y)}
}

// Bytes resizes each plane of values.
func (p Plan) Bytes(values []uint8) []uint8 { return planes(p, values, filterBytes) }

// Floats resizes each plane of values, which lie in [0,1] and stay there.
func (p Plan) Floats(values []float32) []float32 { return planes(p, values, filterFloats) }

// planes filters rows and then columns. Each pass transposes, so that both read along lines.
func planes[T any](p Plan, values []T, apply func(out []T, stride int, line []T, filters []filter)) []T {
	width, height, area := len(p.across), len(p.down), p.from.X*p.from.Y
	last := p.down[height-1]
	columns, resized := make([]T, width*p.from.Y), make([]T, len(values)/area*width*height)
	for plane := range len(values) / area {
		for y := p.down[0].first; y < last.first+len(last.weights); y++ {
			apply(columns[y:], p.from.Y, values[plane*area+y*p.from.X:], p.across)
		}
		for x := range width {
			apply(resized[plane*width*height+x:], width, columns[x*p.from.Y:], p.down)
		}
	}
	return resized
}

// fractionBits is the precision of Pillow's fixed-point weights.
const fractionBits = 22

// A filter gives one output value as a weighted mean of the inputs from first on.
type filter struct {
	first   int
	weights []float64
	fixed   []int32
}

// filters returns one for each output from start to end, widened when shrinking so that every input counts.
func (k Kernel) filters(from, to, start, end int) []filter {
	scale := float64(from) / float64(to)
	stretch := max(scale, 1)
	radius := float64(k.radius * stretch)
	all := make([]filter, end-start)
	for i := range all {
		centre := float64((float64(start+i) + 0.5) * scale) // the conversion forbids a fused multiply-add
		first, total := max(int(centre-radius+0.5), 0), 0.0
		n := min(int(centre+radius+0.5), from) - first
		f := filter{first, make([]float64, n), make([]int32, n)}
		for j := range n {
			f.weights[j] = k.weight(math.Abs((float64(first+j) - centre + 0.5) * (1 / stretch)))
			total += f.weights[j]
		}
		for j := range n {
			f.weights[j] /= total
			f.fixed[j] = int32(math.Round(f.weights[j] * (1 << fractionBits)))
		}
		all[i] = f
	}
	return all
}

func filterBytes(out []uint8, stride int, line []uint8, filters []filter) {
	for i := range filters {
		weights, sum := filters[i].fixed, int32(1<<(fractionBits-1))
		for j, v := range line[filters[i].first:][:len(weights)] {
			sum += weights[j] * int32(v)
		}
		out[i*stride] = uint8(min(max(sum>>fractionBits, 0), 255))
	}
}

func filterFloats(out []float32, stride int, line []float32, filters []filter) {
	for i := range filters {
		weights, sum := filters[i].weights, 0.0
		for j, v := range line[filters[i].first:][:len(weights)] {
			sum += weights[j] * float64(v)
		}
		out[i*stride] = float32(min(max(sum, 0), 1))
	}
}
