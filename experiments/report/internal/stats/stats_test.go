package stats

import (
	"fmt"
	"math"
	"testing"
)

// expect compares the value, the interval's ends and p, less those that are undefined, with SciPy 1.18's.
func expect(t *testing.T, input any, e Estimate, want ...float64) {
	t.Helper()
	var got []float64
	if e.Value != nil {
		got = append(got, *e.Value)
	}
	if e.Interval != nil {
		got = append(got, e.Interval[:]...)
	}
	if e.P != nil {
		got = append(got, *e.P)
	}
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		same = math.Abs(got[i]-want[i]) <= 1e-9*math.Abs(want[i])
	}
	if !same {
		t.Errorf("%v: got %v, want %v", input, got, want)
	}
}

// From ttest_1samp(values, 0).
func TestMean(t *testing.T) {
	for _, c := range []struct{ values, want []float64 }{
		{[]float64{0.091, 0.095, 0.074}, []float64{0.08666666666666667, 0.058967324413581296, 0.11436600891975204, 0.005472499069628811}},
		{[]float64{0.2, -0.1}, []float64{0.05, -1.8559307104262044, 1.9559307104262045, 0.7951672353008665}},
		{[]float64{1, 2, 3, 4, 10}, []float64{4, -0.3899451654254147, 8.389945165425415, 0.06467689395635304}},
		{[]float64{0.3, 0.30000000000000004}, []float64{0.3}}, // no spread is no certainty
		{[]float64{0, 0}, []float64{0}},
		{[]float64{7}, []float64{7}},
		{nil, nil},
	} {
		expect(t, c.values, Mean(c.values), c.want...)
	}
}

// From ttest_rel(a, b).confidence_interval() on the items, and binomtest(gained, gained+lost).
func TestPaired(t *testing.T) {
	for counts, want := range map[[3]int][]float64{
		{30, 12, 500}:    {0.036, 0.01070610411717451, 0.06129389588282548, 0.007915897334896727},
		{3, 9, 40}:       {-0.15, -0.32061951971811475, 0.020619519718114793, 0.14599609375},
		{5, 0, 100}:      {0.05, 0.006537133779415116, 0.09346286622058489, 0.0625},
		{7, 7, 50}:       {0, -0.15190960909478918, 0.15190960909478918, 1},
		{400, 150, 7000}: {0.03571428571428571, 0.029199749756938488, 0.042228821671632936, 3.02106075332847e-27},
		{0, 0, 10}:       {0, 1},
		{1, 0, 1}:        {1, 1},
		{0, 0, 0}:        nil,
	} {
		expect(t, counts, Paired(counts[0], counts[1], counts[2]), want...)
	}
}

// From kendalltau(x, y).
func TestKendall(t *testing.T) {
	var rising, stirred []float64
	for i := range 40 {
		rising, stirred = append(rising, float64(i)), append(stirred, float64(i*7%40))
	}
	for _, c := range []struct{ x, y, want []float64 }{
		{[]float64{0.7, 0.18, 0.69, 0.09}, []float64{0.09, 0.16, 0.17, 0.22}, []float64{-2. / 3, 1. / 3}},
		{rising[:3], rising[:3], []float64{1, 1. / 3}},
		{rising[:4], []float64{2, 4, 1, 3}, []float64{0, 1}},
		{rising[:9], []float64{3, 1, 2, 6, 4, 9, 5, 8, 7}, []float64{0.5555555555555556, 0.04461529982363316}},
		{rising, stirred, []float64{0.14615384615384616, 0.1841061194960797}},
		{rising[:3], []float64{2, 2, 2}, nil},
		{nil, nil, nil},
	} {
		expect(t, fmt.Sprint(c.x, c.y), Kendall(c.x, c.y), c.want...)
	}
}

// With one value apart from the rest, one order in n puts it at the same place.
func TestKendallWithTies(t *testing.T) {
	for _, n := range []int{5, 12, 30} {
		x := make([]float64, n)
		x[0] = 1
		e := Kendall(x, x)
		if math.Abs(*e.P-1/float64(n)) > 0.005 || *e.Value != 1 || e.TooFew != (n <= 20) {
			t.Errorf("of %d: got τ = %g, p = %g, too few: %v", n, *e.Value, *e.P, e.TooFew)
		}
	}
}
