package bab

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	vector "gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/combin"
)

// A tiny network is dense layers over a box. Its last has one output.
type tiny struct {
	rows [][][]float64
	bias [][]float64
	Region
}

func randomTiny(r *rand.Rand, widths ...int) (t tiny) {
	normal := func(n int, scale float64) (values []float64) {
		for range n {
			values = append(values, r.NormFloat64()*scale)
		}
		return values
	}
	for i, width := range widths[1:] {
		t.rows = append(t.rows, slices.Collect(slices.Chunk(normal(width*widths[i], 1.5/math.Sqrt(float64(widths[i]))), widths[i])))
		t.bias = append(t.bias, normal(width, 0.3))
	}
	for _, middle := range normal(widths[0], 0.3) {
		t.Low, t.High = append(t.Low, middle-1), append(t.High, middle+1)
	}
	return t
}

func (t tiny) value(f Activation, x []float64) float64 {
	for l, rows := range t.rows {
		next := slices.Clone(t.bias[l])
		for i, row := range rows {
			if next[i] += vector.Dot(row, x); l < len(t.rows)-1 {
				next[i] = f.of(next[i])
			}
		}
		x = next
	}
	return x[0]
}

// problem asks whether the output stays above a level.
func (t tiny) problem(f Activation, level float64) (*Solver, Problem) {
	c, last := NewCircuit(len(t.Low)), len(t.rows)-1
	first := Neuron(0)
	sources := func(n int) (all []Neuron) {
		for i := range Neuron(n) {
			all = append(all, first+i)
		}
		return all
	}
	for l, rows := range t.rows[:last] {
		first = c.Add(f, sources(len(rows[0])), rows, t.bias[l])
	}
	return NewSolver(c, 2), Problem{
		Region: t.Region, Forms: []Form{{sources(len(t.rows[last][0])), t.rows[last][0], t.bias[last][0] - level}},
		Progress: func(_, _ int) {},
	}
}

// solve leaves only a false proof to end a search early, unless it confirms counterexamples.
func (t tiny) solve(f Activation, level float64, confirms bool, limit time.Duration) Result {
	s, p := t.problem(f, level)
	p.Confirm = func(x []float64) bool { return confirms && t.value(f, x) <= level }
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return s.Solve(ctx, p)
}

// enumerate returns a ReLU network's least output. For each pattern of active neurons it is linear, so it is least
// at a corner, where as many of the neurons' and the box's planes meet as there are inputs.
func (t tiny) enumerate() float64 {
	d, hidden, least := len(t.Low), 0, math.Inf(1)
	for _, bias := range t.bias[:len(t.bias)-1] {
		hidden += len(bias)
	}
	for pattern := range 1 << (hidden - len(t.bias[len(t.bias)-2])) { // The last hidden layer moves no plane.
		var planes, values [][]float64 // each is d coefficients and a constant
		for i := range d {
			x := make([]float64, d+1)
			x[i] = 1
			values, planes = append(values, x), append(planes, append(x[:d:d], -t.Low[i]), append(x[:d:d], -t.High[i]))
		}
		for l, rows := range t.rows[:len(t.rows)-1] {
			var next [][]float64
			for i, row := range rows {
				z := append(make([]float64, d), t.bias[l][i])
				for j, weight := range row {
					vector.AddScaled(z, weight, values[j])
				}
				planes, next = append(planes, z), append(next, vector.ScaleTo(make([]float64, d+1), float64(pattern&1), z))
				pattern >>= 1
			}
			values = next
		}
		for _, corner := range combin.Combinations(len(planes), d) {
			a, b, x := mat.NewDense(d, d, nil), mat.NewVecDense(d, nil), make([]float64, d)
			for i, plane := range corner {
				a.SetRow(i, planes[plane][:d])
				b.SetVec(i, -planes[plane][d])
			}
			if mat.NewVecDense(d, x).SolveVec(a, b) == nil {
				for i := range x {
					x[i] = min(max(x[i], t.Low[i]), t.High[i])
				}
				least = min(least, t.value(ReLU, x))
			}
		}
	}
	return least
}

func TestVerdictsAreThoseOfExhaustiveEnumeration(t *testing.T) {
	const trials = 40
	proven, refuted, branched := 0, 0, 0
	for seed := range uint64(trials) {
		net := randomTiny(rand.New(rand.NewPCG(seed, 0)), [][]int{{2, 4, 3, 6, 1}, {3, 4, 8, 1}}[seed%2]...)
		least := net.enumerate()
		if r := net.solve(ReLU, least+1e-9, false, 50*time.Millisecond); r.Bound > 0 {
			t.Errorf("seed %d: the output reaches %g, but is proven %g above that", seed, least, r.Bound)
		}
		below, above := net.solve(ReLU, least-0.01, true, time.Minute), net.solve(ReLU, least+0.01, true, time.Minute)
		if below.Bound > 0.01+1e-9 || above.Bound > -0.01+1e-9 {
			t.Errorf("seed %d: bounds %g and %g pass the least output", seed, below.Bound, above.Bound)
		}
		if below.Bound > 0 {
			proven, branched = proven+1, branched+min(below.Subdomains, 1)
		}
		if above.Refuted {
			refuted++
		}
	}
	if proven < trials-2 || refuted < trials-2 || branched < trials/2 {
		t.Errorf("of %d, %d are proven, %d of them by branching, and %d refuted", trials, proven, branched, refuted)
	}
}

func TestSigmoidsAndBallsAgreeWithAGrid(t *testing.T) {
	const trials, steps = 24, 200
	proven := 0
	for seed := range uint64(trials) {
		net, f := randomTiny(rand.New(rand.NewPCG(seed, 1)), 2, 5, 5, 1), []Activation{Sigmoid, Sigmoid, ReLU}[seed%3]
		for _, row := range slices.Concat(net.rows[:2]...) {
			vector.Scale(map[Activation]float64{Sigmoid: 4, ReLU: 1}[f], row)
		}
		if seed%2 == 0 {
			net.Centre, net.Scale = []float64{net.Low[0] + 1, net.Low[1] + 1}, []float64{1, 0.5}
		}
		least := math.Inf(1)
		for i := range (steps + 1) * (steps + 1) {
			u, v := 2*float64(i/(steps+1))/steps-1, 2*float64(i%(steps+1))/steps-1
			if net.Centre != nil {
				u, v = u/max(math.Hypot(u, v), 1), v/max(math.Hypot(u, v), 1)/2
			}
			least = min(least, net.value(f, []float64{net.Low[0] + 1 + u, net.Low[1] + 1 + v}))
		}
		if r := net.solve(f, least+1e-9, false, 50*time.Millisecond); r.Bound > 0 {
			t.Errorf("seed %d: the output reaches %g, but is proven %g above that", seed, least, r.Bound)
		}
		if r := net.solve(f, least-0.03, false, time.Second); r.Bound > 0.03+1e-9 {
			t.Errorf("seed %d: the bound %g passes the least output", seed, r.Bound)
		} else if r.Bound > 0 {
			proven++
		}
	}
	if proven < trials-4 {
		t.Errorf("only %d of %d are proven", proven, trials)
	}
}

func TestBranchingOnNeuronsNarrowsThemSoundly(t *testing.T) {
	for seed := range uint64(10) {
		net := randomTiny(rand.New(rand.NewPCG(seed, 2)), 3, 5, 8, 1)
		s, p := net.problem(ReLU, 0)
		s.begin(p)
		s.tighten(t.Context(), effort{subdomains: 200})
		for i := range 8 {
			neuron := tiny{[][][]float64{net.rows[0], {net.rows[1][i]}}, [][]float64{net.bias[0], {net.bias[1][i]}}, net.Region}
			low, high, least := s.low[8+i], s.high[8+i], neuron.enumerate()
			if low > least+1e-9 || low < 0 && high > 0 && low < least-0.05 {
				t.Errorf("seed %d: neuron %d is least at %g, and bounded by %g", seed, i, least, low)
			}
		}
	}
}

func TestEachTermOfTheProofIsItsLeastValue(t *testing.T) {
	r := rand.New(rand.NewPCG(0, 0))
	for i := range 3000 {
		f, a, low := []Activation{ReLU, Sigmoid, maximum}[i%3], r.NormFloat64(), 4*r.NormFloat64()
		b, high, want := a*(1.2*r.Float64()-0.1)/float64(1+3*(i%2)), low+8*r.Float64(), math.Inf(1)
		for k := range 2001 {
			z := low + (high-low)*float64(k)/2000
			want = min(want, a*f.of(z)-b*z)
		}
		if got := f.least(a, b, low, high); got > want+1e-12 || got < want-0.01 {
			t.Fatalf("activation %d with %g and %g on [%g, %g] is least at %g, not %g", f, a, b, low, high, want, got)
		}
	}
}
