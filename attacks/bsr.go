package attacks

import (
	"math"
	"math/rand/v2"

	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "bsr", rank: -79, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: 10},
		Options: append(copiesOption(20), momentumOption(1)),
		part: &part{depth: 12, includes: []string{"mi"}, reach: 1, wrap: func(p probe, _ pgd, _ *torch.Tensor) probe {
			return shuffled(p)
		}},
	})
}

// shuffled is a copy of bsr: the image is cut into three strips, which are shuffled and each rotated by
// up to 24°; then each is cut across into three blocks, which are shuffled. A batch shares one layout.
func shuffled(p probe) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		s, shape := x.Session(), x.Shape()
		random := rand.New(rand.NewPCG(uint64(s.RandInt(1<<52, 1).Item()), 0))
		layout := drawLayout(random, shape[2], shape[3], 24*math.Pi/180)
		gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(layout.apply(x)) }, x)
		return gradient, nil
	}
}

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

// drawLayout draws the strips, their angles and their blocks. A strip rotates about its centre, and is filled with black.
func drawLayout(random *rand.Rand, height, width int, mostAngle float64) (r resampling) {
	for corner := range r.sources {
		r.sources[corner], r.weights[corner] = make([]int, height*width), make([]float32, height*width)
	}
	across, along, index := height, width, func(u, v int) int { return u*width + v }
	if random.IntN(2) == 0 {
		across, along, index = width, height, func(u, v int) int { return v*width + u }
	}
	for _, strip := range drawPieces(random, across) {
		sin, cos := math.Sincos(mostAngle * (2*random.Float64() - 1))
		middleU, middleV := float64(strip.length-1)/2, float64(along-1)/2
		for _, block := range drawPieces(random, along) {
			for i := range strip.length * block.length {
				u, v := i/block.length, i%block.length
				du, dv, pixel := float64(u)-middleU, float64(block.from+v)-middleV, index(strip.to+u, block.to+v)
				fromU, fromV := middleU+cos*du-sin*dv, middleV+sin*du+cos*dv
				for corner := range r.sources {
					nearU, nearV := math.Floor(fromU)+float64(corner/2), math.Floor(fromV)+float64(corner%2)
					if inRange(nearU, 0, 2*middleU) && inRange(nearV, 0, 2*middleV) {
						r.sources[corner][pixel] = index(strip.from+int(nearU), int(nearV))
						r.weights[corner][pixel] = float32((1 - math.Abs(fromU-nearU)) * (1 - math.Abs(fromV-nearV)))
					}
				}
			}
		}
	}
	return r
}

// A piece of a line moves from one start to another.
type piece struct{ from, to, length int }

// drawPieces cuts a line in three, in proportion to uniform draws from 1 to 2, and shuffles the pieces.
func drawPieces(random *rand.Rand, length int) []piece {
	var cuts [4]float64
	for i := range 3 {
		cuts[i+1] = cuts[i] + 1 + random.Float64()
	}
	at := func(i int) int { return int(math.Round(float64(length) * cuts[i] / cuts[3])) }
	pieces, to := make([]piece, 0, 3), 0
	for _, i := range random.Perm(3) {
		pieces = append(pieces, piece{at(i), to, at(i+1) - at(i)})
		to += at(i+1) - at(i)
	}
	return pieces
}
