package bab

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// The schedules were tuned on instances of VNN-COMP 2021.
var (
	innerSchedule = schedule{rate: 0.4, decay: 0.85, steps: 12}
	rootSchedule  = schedule{rate: 0.3, betaRate: 0.3, decay: 0.96, steps: 100}
)

// A Problem asks whether some forms stay above a threshold throughout a region.
type Problem struct {
	Region
	Forms     []Form
	Threshold float64

	// Confirm judges an input at which a form seems not to be above zero. It is called on the caller's goroutine.
	Confirm  func(input []float64) bool
	Progress func(bounded, open int) // is told the numbers of subdomains
}

// A Result is what is known of a problem.
type Result struct {
	Bound      float64 // on all the forms, from below; the problem is proven if it is above the threshold
	Refuted    bool    // whether Confirm accepted an input
	Subdomains int     // that were bounded
}

// A Solver works on one circuit, a problem at a time, and reuses its memory.
type Solver struct {
	*Circuit
	Problem
	Result
	packed
	workers []*worker

	low, high []float64 // of each neuron's sum
	slots     []int32   // by neuron
	blockOf   []int32   // by slot
	bends     []bend
	bounds    []float64 // by form
}

// NewSolver returns a solver for a finished circuit.
func NewSolver(c *Circuit, threads int) *Solver {
	n := len(c.depths)
	s := &Solver{Circuit: c, low: make([]float64, n), high: make([]float64, n), slots: make([]int32, n)}
	const memory = 4 << 30 // that the workers may take together, if every neuron bends
	for range max(min(threads, memory/(n*int(unsafe.Sizeof(state{})))), 1) {
		s.workers = append(s.workers, &worker{pass: new(pass), solver: s})
	}
	return s
}

func (s *Solver) begin(p Problem) {
	s.Problem, s.Result, s.region = p, Result{}, resized(s.region, s.inputs)
	s.bounds = slices.Repeat([]float64{math.Inf(-1)}, len(p.Forms))
	for n := range s.low {
		s.low[n], s.high[n] = math.Inf(-1), math.Inf(1)
	}
	for i := range s.inputs {
		s.low[i], s.high[i], s.slots[i] = p.Low[i], p.High[i], int32(i)
		if s.region[i] = (input{low: float32(p.Low[i]), high: float32(p.High[i])}); p.Centre != nil {
			s.region[i].centre, s.region[i].scale = float32(p.Centre[i]), float32(p.Scale[i])
		}
	}
	for _, w := range s.workers {
		w.suspect = nil
	}
}

func (s *Solver) end() Result {
	s.Bound = slices.Min(append(s.bounds, math.Inf(1)))
	return s.Result
}

// AlphaCROWN bounds the forms without branching. It stops once they pass the threshold, which may be +Inf.
func (s *Solver) AlphaCROWN(ctx context.Context, p Problem) Result {
	s.begin(p)
	if s.relax(ctx, effort{}, 1) {
		s.relax(ctx, effort{schedule: innerSchedule}, 1)
	}
	return s.end()
}

// Solve goes from cheap to dear until the problem is decided or the context ends: CROWN, an attack, α-CROWN, a longer
// attack, and branch and bound. If that gets nowhere, it branches on the neurons' own bounds, and begins again.
func (s *Solver) Solve(ctx context.Context, p Problem) Result {
	s.begin(p)
	open := func(inner effort, share float64, restarts, steps int) bool {
		return s.relax(ctx, inner, share) && !s.attack(ctx, restarts, steps) && ctx.Err() == nil
	}
	if open(effort{}, 0.9, 1, 30) && open(effort{schedule: innerSchedule}, 0.6, 4, 100) {
		if budget := s.branch(ctx, true); budget > 0 && open(effort{subdomains: budget}, 0.5, 0, 0) {
			s.branch(ctx, false)
		}
	}
	return s.end()
}

// branch runs branch and bound on the open forms. It may stop early, if most of the search is left after a part of the
// time and the rest would afford each neuron many subdomains. It then returns how many.
func (s *Solver) branch(ctx context.Context, mayStop bool) (budget int) {
	const fewest, most = 128, 1 << 14 // subdomains that are worth a neuron's while, and that it may hold in memory
	goals, places := s.openGoals()
	t, before := newTree(goals...), s.Subdomains
	trial, cancel := shareOf(ctx, 0.15)
	defer cancel()
	s.grow(trial, t)
	if budget = min(most, (s.Subdomains-before)/max(len(s.bends), 1)); !mayStop || s.Refuted || budget < fewest || t.left() < 0.5 {
		s.grow(ctx, t)
		budget = 0
	}
	for i, bound := range t.bounds() {
		s.bounds[places[i]] = max(s.bounds[places[i]], bound)
	}
	return budget
}

// shareOf returns a context that ends after a share of the time that is left.
func shareOf(ctx context.Context, share float64) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited {
		return context.WithTimeout(ctx, time.Duration(share*float64(time.Until(deadline))))
	}
	return context.WithCancel(ctx)
}

// openGoals lists the forms that are not yet proven, worst first, and their places.
func (s *Solver) openGoals() (goals []goal, places []int) {
	for i, bound := range s.bounds {
		if !(bound > s.Threshold) {
			places = append(places, i)
		}
	}
	slices.SortStableFunc(places, func(i, j int) int { return cmp.Compare(s.bounds[i], s.bounds[j]) })
	for _, i := range places {
		goals = append(goals, goal{s.Forms[i], 1, s.Threshold})
	}
	return goals, places
}

// relax bounds the neurons, within a share of the time, and then the open forms. It reports whether any stays open.
func (s *Solver) relax(ctx context.Context, inner effort, share float64) bool {
	limited, cancel := shareOf(ctx, share)
	defer cancel()
	s.tighten(limited, inner)
	goals, places := s.openGoals()
	chunks, how := slices.Collect(slices.Chunk(goals, lanes)), rootSchedule
	if inner == (effort{}) {
		how = innerSchedule
	}
	s.each(len(chunks), func(w *worker, i int) {
		how := how
		if ctx.Err() != nil {
			how = schedule{}
		}
		bounds := w.bound(chunks[i], how)
		for lane, place := range places[i*lanes:][:len(chunks[i])] {
			s.bounds[place] = max(s.bounds[place], bounds[lane])
		}
	})
	goals, _ = s.openGoals()
	return len(goals) > 0
}

// attack runs PGD on the open forms from random starts, 16 for each restart, and reports whether it refuted one.
func (s *Solver) attack(ctx context.Context, restarts, steps int) bool {
	goals, _ := s.openGoals()
	for first := 0; first < restarts && ctx.Err() == nil; first += len(s.workers) {
		s.each(min(restarts-first, len(s.workers)), func(w *worker, i int) {
			aimed := make([]goal, lanes)
			for lane := range aimed {
				aimed[lane] = goals[((first+i)*lanes+lane)%len(goals)]
			}
			w.focus(aimed)
			w.aim(aimed)
			w.scatter(rand.New(rand.NewPCG(uint64(first+i), uint64(steps))))
			w.attack(ctx, steps, 0.5)
		})
		if s.refuted() {
			return true
		}
	}
	return false
}

// refuted has the workers' suspects judged.
func (s *Solver) refuted() bool {
	for _, w := range s.workers {
		s.Refuted, w.suspect = s.Refuted || w.suspect != nil && s.Confirm(w.suspect), nil
	}
	return s.Refuted
}

// each calls f for 0 to n − 1, on all the workers.
func (s *Solver) each(n int, f func(w *worker, i int)) {
	var next atomic.Int64
	work := func(w *worker) {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			f(w, i)
		}
	}
	var others sync.WaitGroup
	for _, w := range s.workers[1:max(1, min(n, len(s.workers)))] {
		others.Go(func() { work(w) })
	}
	work(s.workers[0])
	others.Wait()
}
