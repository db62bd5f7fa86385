package attacks

import (
	"math"
	"math/bits"
	"slices"

	"github.com/advgap/advgap/torch"
)

// A squareSearch is the Square attack (Andriushchenko et al. 2020): a random search that
// changes one window at a time, and keeps what lowers the margin. It takes no gradient.
type squareSearch struct {
	// together lets it try several candidates for an image at once, which blurs its count of queries.
	together bool
	// done is 0, or else it goes on from the least margin so far, with the windows that follow so many queries.
	done int
}

func (a squareSearch) member(queries int) member {
	return member{name: "square", steps: queries, passes: 1, need: needsScores, attack: a.attack}
}

func (a squareSearch) attack(r *search, t try) {
	start, change := stripes, repaint
	if t.Norm == L2 {
		start, change = tiles, shiftMass
	}
	x := r.carry(t.reach(r.clean, start(r.clean)))
	margin := r.carry(r.query(x))
	if a.done > 0 {
		x.Set(r.worst)
		margin.Set(r.least)
	}
	query, queries := 0, t.steps/max(r.Draws, 1)-1
	for range r.steps(queries) {
		area, n := windowArea(a.done+query), a.candidates(r, query, queries-query)
		var candidate, seen *torch.Tensor
		if n == 1 {
			candidate = change(t.Ball, x, r.clean, area, 1)
			seen = r.query(candidate)
		} else {
			candidate, seen = r.queryBest(change(t.Ball, repeated(x, n), repeated(r.clean, n), area, n*x.Len()))
		}
		x.Set(choose(seen.Lt(margin), candidate, x))
		margin.Set(margin.Minimum(seen))
		if query += n; query == queries {
			break
		}
	}
}

// candidates is how many to try for each image, so that a few images fill a batch. Only the best is kept, which wastes
// little once few candidates succeed.
func (a squareSearch) candidates(r *search, query, left int) int {
	const most, warmUp = 8, 64 // Each further candidate waits for so many queries.
	if !a.together {
		return 1
	}
	rows := 32
	if onGPU(r.session) {
		rows = max(rows, r.whole.y.Len())
	}
	n := max(min(most, left, rows/r.y.Len(), 1+(a.done+query)/warmUp), 1)
	return 1 << (bits.Len(uint(n)) - 1) // A power of two makes few batch sizes.
}

// repeated returns n copies of a batch, one after another.
func repeated(t *torch.Tensor, n int) *torch.Tensor {
	return torch.Cat(0, slices.Repeat([]*torch.Tensor{t}, n)...)
}

// queryBest shows the model several batches of points in one call, and returns each image's best and its margin.
func (r *search) queryBest(points *torch.Tensor) (best, margin *torch.Tensor) {
	n, logits := r.y.Len(), r.model(points)
	batches := points.Len() / n
	rows := Margin(logits, repeated(r.y, batches)).Reshape(batches, n).Neg().ArgMax(0).Mul(n).Add(r.session.Arange(n))
	for range batches - 1 { // The step itself counts one.
		r.meter.tick(n)
	}
	best = points.IndexSelect(0, rows)
	return best, r.see(best, logits.IndexSelect(0, rows))
}

// windowArea is the share of the image that a query changes.
func windowArea(query int) float64 {
	area := 0.8
	for _, after := range []int{10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000} {
		if query > after {
			area /= 2
		}
	}
	return area
}

// A window is a square of pixels, the same in each channel. Its place stays on the device, so that no query waits.
type window struct {
	pixels *torch.Tensor // their positions in a flattened channel, for all images or for each
	side   int
}

// windowAt returns the window in x whose first pixel has the given position.
func windowAt(x *torch.Tensor, corner torch.Operand, side int) window {
	along := x.Session().Arange(side)
	return window{along.Mul(x.Shape()[3]).Unsqueeze(1).Add(along).Flatten(0).Add(corner), side}
}

// windowSide returns the side of a square with the given share of x's area.
func windowSide(x *torch.Tensor, area float64) int {
	return max(int(math.Round(math.Sqrt(area*float64(x.Shape()[2]*x.Shape()[3])))), 1)
}

// randomWindow places a window in x, and shrinks it if it does not fit. It has one place, or one for each image.
func randomWindow(x *torch.Tensor, side, places int) window {
	height, width := x.Shape()[2], x.Shape()[3]
	side = min(side, height, width)
	across := width - side + 1
	place := x.Session().RandInt((height-side+1)*across, places, 1, 1)
	top := x.Session().Call("floor_divide.Scalar", place, across)[0]
	return windowAt(x, place.Add(top.Mul(width-across)), side)
}

// of returns the window's part of x.
func (w window) of(x *torch.Tensor) *torch.Tensor {
	shape := x.Shape()
	return x.Flatten(2).Gather(2, w.pixels.Expand(shape[0], shape[1], -1)).Reshape(shape[0], shape[1], w.side, w.side)
}

// fill writes values into the window's part of x, in place.
func (w window) fill(x, values *torch.Tensor) {
	shape := x.Shape()
	channels := x.Session().Call("view", x, []int{shape[0], shape[1], -1})[0]
	x.Session().Call("scatter_.src", channels, 2, w.pixels.Expand(shape[0], shape[1], -1), values.Flatten(2))
}

// signs draws ±1 for each channel of each image, in the given number of columns.
func signs(x *torch.Tensor, columns int) *torch.Tensor {
	return x.Session().RandInt(2, x.Len(), x.Shape()[1], 1, columns).Mul(2.0).Sub(1)
}

// stripes is the first perturbation in L∞: a random sign for each column.
func stripes(clean *torch.Tensor) *torch.Tensor { return signs(clean, clean.Shape()[3]) }

// repaint is the move in L∞: each channel of a window goes to +ε or −ε.
func repaint(b Ball, x, clean *torch.Tensor, area float64, places int) *torch.Tensor {
	w, next := randomWindow(x, windowSide(x, area), places), x.Contiguous().Clone()
	w.fill(next, w.of(clean).AddScaled(signs(x, 1), b.Eps).Clamp(0, 1))
	return next
}

// tiles is the first perturbation in L2: a five by five grid of dipoles.
func tiles(clean *torch.Tensor) *torch.Tensor {
	height, width := clean.Shape()[2], clean.Shape()[3]
	side, delta := max(min(height, width)/5, 1), clean.Contiguous().ZerosLike()
	for top := height % side / 2; top+side <= height; top += side {
		for left := width % side / 2; left+side <= width; left += side {
			windowAt(clean, top*width+left, side).fill(delta, dipole(clean, side))
		}
	}
	return delta
}

// shiftMass is the move in L2. In each channel it empties one window, and spends
// what that frees, and what clipping left unused, on a dipole in another.
func shiftMass(b Ball, x, clean *torch.Tensor, area float64, places int) *torch.Tensor {
	side := max(windowSide(x, area), 3) | 1
	to, from, delta := randomWindow(x, side, places), randomWindow(x, side, places), x.Sub(clean).Contiguous()
	mass := func(v *torch.Tensor) *torch.Tensor { return v.Square().Sum(2, 3).Reshape(v.Len(), -1, 1, 1) }
	unit := func(v *torch.Tensor) *torch.Tensor { return v.Div(mass(v).Sqrt().Maximum(1e-12)) }

	pattern := unit(dipole(x, to.side).Add(unit(to.of(delta))))
	unused := perImage(L2.Of(delta).Square().Neg().Add(b.Eps * b.Eps).ReLU())
	budget := unused.Div(x.Shape()[1])
	for _, w := range []window{to, from} {
		budget = budget.Add(mass(w.of(delta)))
		w.fill(delta, pattern.ZerosLike())
	}
	to.fill(delta, pattern.Mul(budget.Sqrt()))
	return b.reach(clean, delta)
}

// dipole returns a side×side pattern of unit norm for each channel of each image:
// a peak beside a trough, with a random sign, lying one way or the other.
func dipole(x *torch.Tensor, side int) *torch.Tensor {
	s := x.Session()
	pattern := peak(s, side-side/2, side).Neg()
	if side > 1 {
		pattern = torch.Cat(0, peak(s, side/2, side), pattern).Div(math.Sqrt2)
	}
	return torch.Where(s.Rand(1).Lt(0.5), pattern, pattern.Permute(1, 0)).Mul(signs(x, 1))
}

// peak returns a rectangle of unit norm whose ring at distance d from the centre
// has the height Σ 1/(k+1)² over the rings k ≥ d.
func peak(s *torch.Session, rows, columns int) *torch.Tensor {
	rings := max(rows, columns)/2 + 1
	inwards := s.Arange(rings).Neg().Add(rings).To(torch.Float32) // k+1, from the outermost ring
	heights := s.Call("cumsum", inwards.Pow(-2), 0)[0]
	ring := s.Arange(rows).Sub(rows / 2).Abs().Unsqueeze(1).Maximum(s.Arange(columns).Sub(columns / 2).Abs())
	rectangle := heights.IndexSelect(0, ring.Neg().Add(rings-1).Flatten(0)).Reshape(rows, columns)
	return rectangle.Div(rectangle.Norm(2))
}
