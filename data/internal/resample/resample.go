// Package resample resizes images with an antialiased bilinear filter. On bytes
// it agrees exactly with Pillow, and so with torchvision's Resize of a PIL image.
package resample

import "math"

// Planes resizes each height×width plane of values to size×size.
func Planes[T uint8 | float32](values []T, height, width, size int) []T {
	if height == size && width == size {
		return values
	}
	across, down := filters(width, size), filters(height, size)
	planes := len(values) / (height * width)
	narrow, resized := make([]T, height*size), make([]T, planes*size*size)
	sum := any(sumFloats)
	if _, ok := any(values).([]uint8); ok {
		sum = sumBytes
	}
	apply := sum.(func(*filter, []T, int) T)
	for p := range planes {
		for y := range height {
			for x := range across {
				narrow[y*size+x] = apply(&across[x], values[(p*height+y)*width:], 1)
			}
		}
		for y := range down {
			for x := range size {
				resized[(p*size+y)*size+x] = apply(&down[y], narrow[x:], size)
			}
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
	fixed   []int
}

// filters returns a triangle for each output, widened when shrinking so that every input counts.
func filters(from, to int) []filter {
	scale := float64(from) / float64(to)
	radius := max(scale, 1)
	all := make([]filter, to)
	for i := range all {
		centre := float64((float64(i) + 0.5) * scale) // the conversion forbids a fused multiply-add
		f, total := filter{first: max(int(centre-radius+0.5), 0)}, 0.0
		for j := f.first; j < min(int(centre+radius+0.5), from); j++ {
			weight := max(1-math.Abs((float64(j)-centre+0.5)*(1/radius)), 0)
			f.weights = append(f.weights, weight)
			total += weight
		}
		for j := range f.weights {
			f.weights[j] /= total
			f.fixed = append(f.fixed, int(0.5+f.weights[j]*(1<<fractionBits)))
		}
		all[i] = f
	}
	return all
}

func sumBytes(f *filter, line []uint8, stride int) uint8 {
	sum := 1 << (fractionBits - 1)
	for j, weight := range f.fixed {
		sum += weight * int(line[(f.first+j)*stride])
	}
	return uint8(min(sum>>fractionBits, 255))
}

func sumFloats(f *filter, line []float32, stride int) float32 {
	sum := 0.0
	for j, weight := range f.weights {
		sum += weight * float64(line[(f.first+j)*stride])
	}
	return float32(sum)
}
