package bab

import "slices"

// A split moves one end of a bend's interval.
type split struct {
	bend, side   int32 // 0 raises the lower end, and 1 lowers the upper
	at           float64
	beta, stride float32
}

// A subdomain is the part of the region that some splits leave, in which one goal is still to be proven.
type subdomain struct {
	goal   int
	splits []split
	bound  float64    // that is proven of it
	alpha  [][2]uint8 // its parent's, for each bend in focus; nil for CROWN's
	lead   float32    // the best of its ancestors'
	idle   int        // generations since that rose
	stalls int        // how often it has been searched with nothing left to split
}

// schedule is short, as a subdomain starts from its parent's α and β. Where splits have stopped helping, it is mostly
// because β needs more steps to show that the subdomain is empty.
func (d subdomain) schedule() schedule {
	steps := 7 << min(d.idle/3, 4)
	switch {
	case d.alpha == nil:
		return rootSchedule
	case d.stalls > 0:
		return schedule{rate: 0.3, betaRate: 0.3, decay: 0.99, steps: 500}
	}
	return schedule{rate: 0.2, betaRate: 0.3, decay: 1 - 0.7/float32(steps), steps: int32(steps)}
}

// interval is that of a bend in a subdomain.
func (s *Solver) interval(bend int32, splits []split) (low, high float64) {
	ends := [2]float64{s.bends[bend].low, s.bends[bend].high}
	for _, cut := range splits {
		if cut.bend == bend {
			ends[cut.side] = cut.at
		}
	}
	return ends[0], ends[1]
}

// visit bounds up to 16 subdomains. It returns those that it closes or must give up, and the parts of the others.
func (w *worker) visit(t *tree, domains []subdomain) (leaves, children []subdomain) {
	goals, how := make([]goal, len(domains)), schedule{}
	for lane, d := range domains {
		if goals[lane] = t.goals[d.goal]; d.schedule().steps > how.steps {
			how = d.schedule()
		}
	}
	w.aim(goals)
	w.load(domains)
	w.raise(how)
	var wanted, open []int
	for lane := range domains {
		if t.provesAll || w.lead(lane) >= -slack {
			wanted = append(wanted, lane)
		}
	}
	bounds := w.prove(wanted, func(lane int) []split { return domains[lane].splits })
	for _, lane := range wanted {
		domains[lane].bound = max(domains[lane].bound, bounds[lane])
	}
	for lane, d := range domains {
		if d.bound > goals[lane].threshold {
			leaves = append(leaves, d)
		} else {
			open = append(open, lane)
		}
	}
	const patience = 4
	parents := w.save(domains, open)
	cuts := w.choose(domains, open)
	for _, lane := range open {
		if d, cut := parents[lane], cuts[lane]; cut != nil {
			children = append(children, d.with(*cut, 0), d.with(*cut, 1))
		} else if d.stalls++; d.stalls <= patience {
			children = append(children, d)
		} else {
			leaves = append(leaves, d)
		}
	}
	return leaves, children
}

func (d subdomain) with(cut split, side int32) subdomain {
	cut.side = side
	replaced := func(old split) bool { return old.bend == cut.bend && old.side == side }
	d.splits = append(slices.DeleteFunc(append(make([]split, 0, len(d.splits)+1), d.splits...), replaced), cut)
	return d
}

// load gives each lane a subdomain, and its parent's α and β.
func (w *worker) load(domains []subdomain) {
	w.reset()
	for k, i := range w.bends {
		alpha := &w.states[i].alpha
		for lane := range domains {
			if saved := domains[lane].alpha; saved != nil {
				alpha[0].value[lane], alpha[1].value[lane] = float32(saved[k][0])*(1.0/255), float32(saved[k][1])*(1.0/255)
			}
		}
	}
	for lane, d := range domains {
		for _, cut := range d.splits {
			s := &w.states[cut.bend]
			s.confine(lane, w.bendIn(d, cut.bend))
			s.beta[cut.side].value[lane], s.stride[cut.side][lane], s.split = cut.beta, cut.stride, 1
		}
	}
}

func (w *worker) bendIn(d subdomain, i int32) bend {
	return w.solver.bends[i].within(w.solver.interval(i, d.splits))
}

// save returns the subdomains of some lanes with the α and β that they have reached.
func (w *worker) save(domains []subdomain, open []int) (saved [lanes]subdomain) {
	for _, lane := range open {
		d := domains[lane]
		d.alpha, d.splits = make([][2]uint8, len(w.bends)), slices.Clone(d.splits)
		if d.idle++; w.lead(lane) > 0.99*d.lead {
			d.lead, d.idle = w.lead(lane), 0
		}
		for i, cut := range d.splits {
			d.splits[i].beta = w.states[cut.bend].beta[cut.side].value[lane]
		}
		saved[lane] = d
	}
	for k, i := range w.bends {
		alpha := &w.states[i].alpha
		for _, lane := range open {
			saved[lane].alpha[k] = [2]uint8{uint8(alpha[0].value[lane]*255 + 0.5), uint8(alpha[1].value[lane]*255 + 0.5)}
		}
	}
	return saved
}
