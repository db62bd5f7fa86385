package attacks

import (
	"math"
	"math/rand/v2"

	"github.com/advgap/advgap/torch"
)

// A resampling makes each pixel of four others, as bilinear interpolation does.
type resampling struct {
	sources [4][]int
	weights [4][]float32
}

// apply gathers the pixels, since grid_sampler has no deterministic gradient on a GPU.
func (r resampling) apply(x *torch.Tensor) *torch.Tensor {
	s, pixels := x.Session(), x.Flatten(2)
	return s.Compute(func() *torch.Tensor {
		sum := pixels.ZerosLike()
		for corner, sources := range r.sources {
			gathered := pixels.Gather(2, torch.New(s, sources).Expand(pixels.Shape()...))
			sum = sum.Add(gathered.Mul(torch.New(s, r.weights[corner])))
		}
		return sum.Reshape(x.Shape()...)
	})
}

func newResampling(pixels int) (r resampling) {
	for corner := range r.sources {
		r.sources[corner], r.weights[corner] = make([]int, pixels), make([]float32, pixels)
	}
	return r
}

// set makes a pixel the value at (u, v) of a region of some size, whose own pixels index finds. Outside it is black.
func (r resampling) set(pixel int, u, v float64, size [2]int, index func(u, v int) int) {
	for corner := range r.sources {
		nearU, nearV := math.Floor(u)+float64(corner/2), math.Floor(v)+float64(corner%2)
		if inRange(nearU, 0, float64(size[0]-1)) && inRange(nearV, 0, float64(size[1]-1)) {
			r.sources[corner][pixel] = index(int(nearU), int(nearV))
			r.weights[corner][pixel] = float32((1 - math.Abs(u-nearU)) * (1 - math.Abs(v-nearV)))
		}
	}
}

// rotating returns where a place in a region comes from, when that is rotated about its centre.
func rotating(size [2]int, angle float64) func(u, v int) (_, _ float64) {
	sin, cos := math.Sincos(angle)
	middleU, middleV := float64(size[0]-1)/2, float64(size[1]-1)/2
	return func(u, v int) (_, _ float64) {
		du, dv := float64(u)-middleU, float64(v)-middleV
		return middleU + cos*du - sin*dv, middleV + sin*du + cos*dv
	}
}

func rotation(height, width int, angle float64) resampling {
	size := [2]int{height, width}
	r, from := newResampling(height*width), rotating(size, angle)
	for pixel := range height * width {
		u, v := from(pixel/width, pixel%width)
		r.set(pixel, u, v, size, func(u, v int) int { return u*width + v })
	}
	return r
}

// newRandom returns a generator for choices that are made in Go. It reads its seed back from the device.
func newRandom(s *torch.Session) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(s.RandInt(1<<52, 1).Item()), 0))
}
