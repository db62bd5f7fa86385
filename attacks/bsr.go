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
		layout := drawLayout(newRandom(x.Session()), x.Shape()[2], x.Shape()[3], 24*math.Pi/180)
		gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(layout.apply(x)) }, x)
		return gradient, nil
	}
}

// drawLayout draws the strips, their angles and their blocks. A strip rotates about its centre, and is filled with black.
func drawLayout(random *rand.Rand, height, width int, mostAngle float64) resampling {
	r := newResampling(height * width)
	across, along, index := height, width, func(u, v int) int { return u*width + v }
	if random.IntN(2) == 0 {
		across, along, index = width, height, func(u, v int) int { return v*width + u }
	}
	for _, strip := range drawPieces(random, across) {
		size := [2]int{strip.length, along}
		from := rotating(size, mostAngle*(2*random.Float64()-1))
		for _, block := range drawPieces(random, along) {
			for i := range strip.length * block.length {
				u, v := i/block.length, i%block.length
				fromU, fromV := from(u, block.from+v)
				r.set(index(strip.to+u, block.to+v), fromU, fromV, size, func(u, v int) int { return index(strip.from+u, v) })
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
