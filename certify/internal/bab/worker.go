package bab

import (
	"math"
	"math/bits"
	"slices"
)

// A goal is a form, times a sign, whose lower bound should pass a threshold.
type goal struct {
	Form
	sign, threshold float64
}

// A worker bounds up to 16 goals at once, on one thread.
type worker struct {
	*pass
	solver *Solver

	goals   []goal   // by lane
	bends   []int32  // in the cone
	seedOf  []int32  // by slot
	reached []uint64 // a bit for each slot
	ends    [][2]float64
	suspect []float64 // an input that may be a counterexample
}

func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

// focus finds the part of the circuit that some goals depend on. Passes skip the rest.
func (w *worker) focus(goals []goal) {
	s := w.solver
	slots := len(s.units)
	w.packed, w.round = s.packed, int32(min(len(s.Centre), 1))
	w.values, w.coefficients, w.exact = resized(w.values, slots), resized(w.coefficients, slots), resized(w.exact, slots)
	w.states, w.seedOf, w.reached = resized(w.states, len(s.bends)), resized(w.seedOf, slots), resized(w.reached, slots/64+1)
	w.cone, w.inputs, w.bends, w.seeds = w.cone[:0], w.inputs[:0], w.bends[:0], w.seeds[:0]
	reached := w.reached
	clear(reached)
	for _, g := range goals {
		for _, source := range g.Sources {
			if slot := s.slot(source); slot >= 0 && reached[slot>>6]&(1<<(slot&63)) == 0 {
				reached[slot>>6] |= 1 << (slot & 63)
				w.seedOf[slot], w.seeds = int32(len(w.seeds)), append(w.seeds, seed{slot: int(slot)})
			}
		}
	}
	for word := len(reached) - 1; word >= 0; word-- {
		for reached[word] != 0 {
			last := word<<6 + bits.Len64(reached[word]) - 1
			if last < s.inputs {
				reached[word] &^= 1 << (last & 63)
				w.inputs = append(w.inputs, int32(last))
				continue
			}
			b := s.blocks[s.blockOf[last]]
			w.cone = append(w.cone, s.blockOf[last])
			for slot := b.first; slot < b.first+b.count; slot++ {
				if reached[slot>>6] &^= 1 << (slot & 63); s.units[slot].bend >= 0 {
					w.bends = append(w.bends, s.units[slot].bend)
				}
			}
			for _, slot := range s.sources[b.sources:][:b.width] {
				reached[slot>>6] |= 1 << (slot & 63)
			}
		}
	}
}

// aim gives each lane one of the goals in focus, or none.
func (w *worker) aim(goals []goal) {
	w.goals, w.enough = goals, broadcast(float32(math.Inf(-1)))
	for i := range w.seeds {
		clear(w.seeds[i].weights[:])
	}
	for lane, g := range goals {
		w.enough[lane] = float32(g.threshold - g.sign*g.Constant + slack)
		for i, source := range g.Sources {
			if slot := w.solver.slot(source); slot >= 0 {
				w.seeds[w.seedOf[slot]].weights[lane] += g.sign * g.Weights[i]
			}
		}
	}
}

// reset gives every lane the whole region, and CROWN's lines.
func (w *worker) reset() {
	for _, i := range w.bends {
		b, s := &w.solver.bends[i], &w.states[i]
		*s = state{}
		s.low, s.high = broadcast(float32(b.low)), broadcast(float32(b.high))
		s.chord, s.offset, s.alpha[0].value = broadcast(b.chord), broadcast(b.offset), broadcast(b.alpha[0])
		if b.activation != ReLU {
			s.alpha[1].value = broadcast(b.alpha[1])
			s.from = [2]floats{broadcast(b.from[0]), broadcast(b.from[1])}
			s.to = [2]floats{broadcast(b.to[0]), broadcast(b.to[1])}
		}
	}
}

func broadcast(x float32) floats { return floats{x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x} }

// raise searches for the α and β that give the best bounds.
func (w *worker) raise(how schedule) {
	w.schedule = how
	w.run(ascend)
}

// lead is how far a lane's bound is above what is enough, by the search in float32.
func (w *worker) lead(lane int) float32 { return w.total[lane] - w.enough[lane] }

// slack is added to a threshold in the search, so that a bound that passes it in float32 mostly does in float64.
const slack = 1e-4
