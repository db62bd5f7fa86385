package bab

import "math"

// prove returns a lower bound on the goals of some lanes, each over the subdomain that its splits leave.
//
// Each neuron has a sum z = w·v + b over earlier values, and the value f(z). For any multipliers μ, adding μ(w·v + b − z),
// which is zero, turns a goal into Σμb + Σ(λf(z) − μz) + λ·x, where λ is a value's whole coefficient. Each term is then
// minimised alone. The search only chooses μ, so no fault or rounding of its own can make the bound false.
func (w *worker) prove(wanted []int, splits func(lane int) []split) (bounds [lanes]float64) {
	if len(wanted) == 0 {
		return bounds
	}
	w.run(retrace)
	s := w.solver
	term := func(i int32, lane int, low, high float64) float64 {
		b, state := &s.bends[i], &w.states[i]
		lambda := w.exact[b.slot][lane]
		mu := lambda*float64(state.slope[lane]) + float64(state.beta[1].value[lane]) - float64(state.beta[0].value[lane])
		if lambda == 0 && mu == 0 {
			return 0
		}
		return b.activation.least(lambda, mu, low, high)
	}
	for _, i := range w.bends {
		if w.states[i].split == 0 {
			for _, lane := range wanted {
				bounds[lane] += term(i, lane, s.bends[i].low, s.bends[i].high)
			}
			continue
		}
		for _, lane := range wanted {
			low, high := s.interval(i, splits(lane))
			bounds[lane] += term(i, lane, low, high)
		}
	}
	for lane, least := range w.leastOfInputs() {
		if lane < len(w.goals) {
			bounds[lane] += least + w.exactTotal[lane] + w.goals[lane].sign*w.goals[lane].Constant
		}
		if math.IsNaN(bounds[lane]) || math.IsInf(bounds[lane], 0) { // Something has overflowed.
			bounds[lane] = math.Inf(-1)
		}
	}
	return bounds
}

// leastOfInputs is the least λ·x of each lane, over the box or over the ball.
func (w *worker) leastOfInputs() (least [lanes]float64) {
	r := w.solver.Region
	var centre, square [lanes]float64
	for _, i := range w.inputs {
		middle, radius := (r.Low[i]+r.High[i])/2, (r.High[i]-r.Low[i])/2
		for lane, lambda := range &w.exact[i] {
			least[lane] += lambda*middle - math.Abs(lambda)*radius
		}
		if r.Centre != nil {
			for lane, lambda := range &w.exact[i] {
				centre[lane] += lambda * r.Centre[i]
				square[lane] += lambda * r.Scale[i] * lambda * r.Scale[i]
			}
		}
	}
	for lane := 0; r.Centre != nil && lane < lanes; lane++ {
		least[lane] = max(least[lane], centre[lane]-math.Sqrt(square[lane]))
	}
	return least
}

var everyLane = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}

// bound proves a lower bound on each of up to 16 goals, over the whole region.
func (w *worker) bound(goals []goal, how schedule) [lanes]float64 {
	w.focus(goals)
	w.aim(goals)
	w.reset()
	w.raise(how)
	return w.prove(everyLane[:len(goals)], nil)
}
