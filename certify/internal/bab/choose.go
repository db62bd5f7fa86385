package bab

import (
	"math"
	"slices"
)

const trials = 8 // splits that are tried for each subdomain

// A candidate is a bend that a subdomain could be split at.
type candidate struct {
	bend         int32
	loss, weight float32
}

// shortlist returns, for some lanes, the bends whose relaxations cost the bound the most, worst first.
func (w *worker) shortlist(open []int) (lists [lanes][]candidate) {
	for _, i := range w.bends {
		b, s := &w.solver.bends[i], &w.states[i]
		if b.activation == maximum {
			continue
		}
		for _, lane := range open {
			low, high, weight := s.low[lane], s.high[lane], abs(w.coefficients[b.slot][lane])
			if b.activation == ReLU && (low >= 0 || high <= 0) {
				continue
			}
			loss := weight * s.looseness(b.activation, lane, w.coefficients[b.slot][lane] > 0)
			c, list := candidate{i, loss, weight}, lists[lane]
			if len(list) < trials || c.loss > list[trials-1].loss {
				at := len(list)
				for at > 0 && c.loss > list[at-1].loss {
					at--
				}
				lists[lane] = slices.Insert(list[:min(len(list), trials-1)], at, c)
			}
		}
	}
	return lists
}

// looseness is mostly the line's error at the relaxation's worst input. Its largest error counts a little. A line below
// a ReLU comes last, since α can already make it exact.
func (s *state) looseness(f Activation, lane int, below bool) float32 {
	low, high := s.low[lane], s.high[lane]
	z := min(max(s.sum[lane], low), high)
	line := s.slope[lane]*z + s.intercept[lane]
	switch {
	case f == Sigmoid:
		return abs(line-float32(f.of(float64(z)))) + 0.05*min(1, (high-low)*(high-low)*s.chord[lane]/8)
	case below:
		return 1e-4 * s.offset[lane]
	}
	return line - max(z, 0) + 0.05*s.offset[lane]
}

func abs(x float32) float32 { return math.Float32frombits(math.Float32bits(x) &^ (1 << 31)) }

// split returns the split of a candidate's interval, or nil. The stride lets β make up a part of the bound's deficit,
// which is given for each unit of the whole interval.
func (c candidate) split(b bend, deficit float32) *split {
	at, splits := b.middle()
	if !splits {
		return nil
	} else if b.activation == Sigmoid {
		c.weight *= b.chord
	}
	return &split{bend: c.bend, at: at, stride: max(c.weight, 0.2*deficit)}
}

// choose tries each lane's shortlist by one backward pass for each half, and returns the split that helps most, or nil.
func (w *worker) choose(domains []subdomain, open []int) (chosen [lanes]*split) {
	lists, before := w.shortlist(open), w.total
	var best floats
	for k := range trials {
		var bends [lanes]bend
		var cuts [lanes]*split
		for _, lane := range open {
			// A split that changes nothing would beat one whose gain shows only once β has moved,
			// so small losses are left out.
			if list := lists[lane]; k < len(list) && list[k].loss >= 0.2*list[0].loss {
				whole := w.solver.bends[list[k].bend]
				bends[lane] = w.bendIn(domains[lane], lists[lane][k].bend)
				cuts[lane] = lists[lane][k].split(bends[lane], abs(before[lane]-w.enough[lane])/float32(whole.high-whole.low))
			}
		}
		if cuts == [lanes]*split{} {
			break
		}
		confine := func(part func(b bend, at float64) bend) {
			for lane, cut := range cuts {
				if cut != nil {
					w.states[cut.bend].confine(lane, part(bends[lane], cut.at))
				}
			}
		}
		confine(func(b bend, at float64) bend { return b.within(at, b.high) })
		w.raise(schedule{})
		upper := w.total
		confine(func(b bend, at float64) bend { return b.within(b.low, at) })
		w.raise(schedule{})
		confine(func(b bend, _ float64) bend { return b })
		for lane, cut := range cuts {
			if cut == nil {
				continue
			}
			a, b := upper[lane]-before[lane], w.total[lane]-before[lane]
			gain := 0.2*min(a, b) + 0.8*max(a, b)
			if chosen[lane] == nil || gain > best[lane] {
				chosen[lane], best[lane] = cut, gain
			}
		}
	}
	return chosen
}
