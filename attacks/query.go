package attacks

import (
	"cmp"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/advgap/advgap/torch"
)

// defaultQueries is the usual budget of a query attack, less the one for the clean image.
const defaultQueries = 10_000 - 1

// query shows the model one point for each image in play, counts it, and returns the margins.
func (r *search) query(x *torch.Tensor) *torch.Tensor {
	return r.see(x, r.show(x))
}

func (r *search) show(x *torch.Tensor) (logits *torch.Tensor) {
	r.queries.Set(r.queries.Add(r.broken.Not().Mul(max(r.Draws, 1))))
	return r.eachDraw(func() *torch.Tensor { return r.model(x) })
}

// An oracle tells whether the model misclassifies a point, which is an image's pixels in order.
type oracle func(point []float32) bool

// A walk is the search of a label-only attack for one image. It asks until it is ended, once it has asked about
// a misclassified point within the budget, or has used its queries up. others are the images that the model gives other
// labels.
type walk func(ask oracle, clean []float32, others [][]float32, eps float64, random *rand.Rand)

// A walker is a walk that waits for an answer.
type walker struct {
	next   func() ([]float32, bool)
	answer bool
}

// ended unwinds a walk.
type ended struct{}

// walking returns the attack that runs a walk for each image, and shows the model their questions together.
func walking(w walk) func(r *search, t try) {
	return func(r *search, t try) {
		s, size := r.session, r.clean.Numel()/r.clean.Len()
		images, labels := slices.Collect(slices.Chunk(torch.Values[float32](r.clean), size)), torch.Values[int](r.y)
		pool, poolLabels := slices.Collect(slices.Chunk(torch.Values[float32](r.whole.clean),
			size)), torch.Values[int](r.whole.y)
		seed, walkers := uint64(s.DrawSeed()), make([]*walker, len(images))
		for i, clean := range images {
			var others [][]float32
			for j, other := range pool {
				if poolLabels[j] != labels[i] {
					others = append(others, other)
				}
			}
			var stop func()
			walkers[i], stop = start(func(ask oracle) { w(ask, clean, others, t.Eps, rand.New(rand.NewPCG(seed, uint64(i)))) })
			defer stop()
		}

		inPlay := r.carry(s.Arange(len(images)))
		var points []float32
		for range r.steps(t.steps / max(r.Draws, 1)) {
			rows := torch.Values[int](inPlay)
			points = points[:0]
			for _, i := range rows {
				point, _ := walkers[i].next() // A walk never returns.
				points = append(points, point...)
			}
			for row, wrong := range torch.Values[bool](r.ask(torch.New(s, points, r.clean.Shape()...), t.Ball)) {
				walkers[rows[row]].answer = wrong
			}
		}
	}
}

// start makes a coroutine of a walk.
func start(walk func(oracle)) (w *walker, stop func()) {
	w = &walker{}
	w.next, stop = iter.Pull(func(yield func([]float32) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (ended{}) {
				panic(cause)
			}
		}()
		walk(func(point []float32) bool {
			if !yield(point) {
				panic(ended{})
			}
			return w.answer
		})
	})
	return w, stop
}

// ask shows the model points that may lie outside the ball, records those inside it, and returns which are
// misclassified. Of a random model that is by their mean margin.
func (r *search) ask(x *torch.Tensor, b Ball) *torch.Tensor {
	logits, inside := r.show(x), b.Norm.Of(x.Sub(r.clean)).Le(b.Eps+0x1p-23)
	margin := r.margin(logits)
	if r.Draws > 0 {
		r.record(x, torch.Where(inside, margin, math.Inf(1)), r.broken)
		return margin.Lt(0)
	}
	wrong := logits.ArgMax(1).Ne(r.y)
	r.record(x, torch.Where(inside, margin, math.Inf(1)), wrong.And(inside))
	return wrong
}

// along returns from + scale·direction, clipped to [0,1].
func along(from, direction []float32, scale float64) []float32 {
	point := make([]float32, len(from))
	for i, v := range from {
		point[i] = min(max(v+float32(scale)*direction[i], 0), 1)
	}
	return point
}

// bisect returns a value within tolerance of the boundary between low, where isWrong fails, and high, where it holds.
func bisect(low, high, tolerance float64, isWrong func(float64) bool) float64 {
	for high-low > tolerance {
		if middle := (low + high) / 2; isWrong(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// IsQuery reports whether the attack only ever queries the model.
func (c Settings) IsQuery() bool { return c.Takes("queries") && !c.IsSuite() }

// MostQueries is the most images that a resolved query attack shows a model that is not random, for each image.
func (c Settings) MostQueries() int {
	return cmp.Or(c.Queries, 1+cmp.Or(c.Steps, defaultQueries)*max(c.Restarts, 1))
}
