package bab

import (
	"context"
	"math"
	"slices"
)

// An effort is what each neuron's bound gets: some steps on α, or else branch and bound over some subdomains.
type effort struct {
	schedule
	subdomains int
}

// tighten narrows every neuron's interval, stage by stage, and packs those that are not zero throughout. Once the
// context ends, the stages that are left get interval arithmetic alone.
func (s *Solver) tighten(ctx context.Context, how effort) {
	s.blocks, s.sources, s.singles, s.doubles = s.blocks[:0], s.sources[:0], s.singles[:0], s.doubles[:0]
	s.units, s.blockOf, s.bends = resized(s.units, s.inputs), resized(s.blockOf, s.inputs), s.bends[:0]
	for depth, stage := range s.stages {
		s.each(len(stage), func(w *worker, i int) { w.enclose(stage[i]) })
		if depth > 0 || s.Centre != nil { // Over a box, the first stage's intervals are exact.
			s.narrow(ctx, stage, how)
		}
		for _, g := range stage {
			s.pack(g)
		}
	}
}

// slot is where a neuron is packed, or −1 if it is zero.
func (s *Solver) slot(n Neuron) int32 {
	if n == Zero {
		return -1
	}
	return s.slots[n]
}

// valueRange is the interval of a packed neuron's value.
func (s *Solver) valueRange(n Neuron) (low, high float64) {
	slot := s.slot(n)
	if slot < 0 {
		return 0, 0
	}
	f := s.units[slot].activation
	return f.of(s.low[n]), f.of(s.high[n])
}

// meet narrows a neuron's interval. A bound that is NaN changes nothing.
func (s *Solver) meet(n Neuron, low, high float64) {
	if low > s.low[n] {
		s.low[n] = min(low, s.high[n])
	}
	if high < s.high[n] {
		s.high[n] = max(high, s.low[n])
	}
}

// enclose is interval arithmetic on a group.
func (w *worker) enclose(g *group) {
	s := w.solver
	w.ends = resized(w.ends, len(g.sources))
	for i, source := range g.sources {
		low, high := s.valueRange(source)
		w.ends[i] = [2]float64{(low + high) / 2, (high - low) / 2}
	}
	for i, row := range g.rows {
		if g.activation == ReLU && s.high[g.first+Neuron(i)] <= 0 {
			continue
		}
		middle, radius := g.sum(i).Constant, 0.0
		for j, source := range w.ends[:len(row)] {
			middle, radius = middle+row[j]*source[0], radius+math.Abs(row[j])*source[1]
		}
		s.meet(g.first+Neuron(i), middle-radius, middle+radius)
	}
	if g.activation == maximum {
		a, b := w.ends[0], w.ends[2]
		s.meet(g.first, max(a[0]-a[1], b[0]-b[1]), max(a[0]+a[1], b[0]+b[1]))
	}
}

// isLoose reports whether a narrower interval would relax a neuron better.
func (s *Solver) isLoose(a Activation, n Neuron) bool {
	return a == Sigmoid || a == ReLU && s.low[n] < 0 && 0 < s.high[n]
}

// narrow bounds each loose sum by passes of its own. The side nearer to zero comes first, as it often makes the other
// needless.
func (s *Solver) narrow(ctx context.Context, stage []*group, how effort) {
	var goals []goal
	var neurons []Neuron
	for _, g := range stage {
		for i := range g.rows {
			if n := g.first + Neuron(i); s.isLoose(g.activation, n) {
				next := goal{g.sum(i), math.Copysign(1, s.low[n]+s.high[n]), 0}
				if g.activation == Sigmoid {
					next.threshold = math.Inf(1)
				}
				goals, neurons = append(goals, next), append(neurons, n)
			}
		}
	}
	size := lanes
	if how.subdomains > 0 {
		size = 1
	}
	for range 2 {
		chunks := slices.Collect(slices.Chunk(goals, size))
		s.each(len(chunks), func(w *worker, i int) {
			var bounds [lanes]float64
			switch {
			case ctx.Err() != nil:
				return
			case how.subdomains > 0:
				bounds[0] = w.deepen(ctx, chunks[i][0], how.subdomains)
			default:
				bounds = w.bound(chunks[i], how.schedule)
			}
			for lane, g := range chunks[i] {
				if n := neurons[i*size+lane]; g.sign > 0 {
					s.meet(n, bounds[lane], math.Inf(1))
				} else {
					s.meet(n, math.Inf(-1), -bounds[lane])
				}
			}
		})
		left := 0
		for i, g := range goals {
			if g.sign = -g.sign; g.threshold > 0 || s.isLoose(ReLU, neurons[i]) {
				goals[left], neurons[left] = g, neurons[i]
				left++
			}
		}
		goals = goals[:left]
	}
}

// pack gives a slot to each neuron of a group that is not zero throughout.
func (s *Solver) pack(g *group) {
	var rows, columns []int
	for i := range g.rows {
		if n := g.first + Neuron(i); g.activation == ReLU && s.high[n] <= 0 {
			s.slots[n] = -1
		} else {
			rows = append(rows, i)
		}
	}
	start := len(s.sources)
	for j, source := range g.sources {
		if slot := s.slot(source); slot >= 0 {
			columns, s.sources = append(columns, j), append(s.sources, slot)
		}
	}
	for rows := range slices.Chunk(rows, blockRows) {
		b := block{sources: start, weights: len(s.doubles), width: int32(len(columns))}
		b.first, b.count = int32(len(s.units)), int32(len(rows))
		size := b.weights + len(rows)*len(columns)
		s.doubles, s.singles = slices.Grow(s.doubles, size-b.weights)[:size], slices.Grow(s.singles, size-b.weights)[:size]
		for r, i := range rows {
			row, doubles, singles := g.rows[i], s.doubles[b.weights:], s.singles[b.weights:]
			for k, j := range columns {
				doubles[k*len(rows)+r], singles[k*len(rows)+r] = row[j], float32(row[j])
			}
			n, u := g.first+Neuron(i), unit{g.sum(i).Constant, -1, g.activation}
			s.slots[n] = int32(len(s.units))
			if s.bendsOver(g, n) {
				u.bend = int32(len(s.bends))
				s.bends = append(s.bends, bend{activation: g.activation, slot: s.slots[n]}.within(s.low[n], s.high[n]))
			}
			s.units, s.blockOf = append(s.units, u), append(s.blockOf, int32(len(s.blocks)))
		}
		s.blocks = append(s.blocks, b)
	}
}

// bendsOver reports whether a neuron needs a relaxation. A maximum's is its interval, which its ReLU's lines can pass.
func (s *Solver) bendsOver(g *group, n Neuron) bool {
	if g.activation == maximum {
		return s.isLoose(ReLU, g.sources[1])
	}
	return s.isLoose(g.activation, n)
}
