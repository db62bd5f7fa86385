package data

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOnlyImagesThatAreGroupedByClassAreSampled(t *testing.T) {
	random, shuffled, runs := rand.New(rand.NewPCG(1, 1)), make([]int, 2000), make([]int, 2000)
	for i := range shuffled {
		shuffled[i], runs[i] = min(random.IntN(20), 9), i/50%10
	}
	for name, c := range map[string]struct {
		labels  []int
		grouped bool
	}{
		"a random order": {shuffled, false}, "one class": {make([]int, 100), false}, "one image of each class": {[]int{4, 0, 7, 2, 9}, false},
		"runs": {runs, true}, "small folders": {[]int{2, 2, 0, 0, 1, 1}, true}, "folders of one image": {[]int{0, 1, 2, 3, 4, 5}, true},
	} {
		order := (&Images{Labels: c.labels}).SampleOrder()
		if slices.IsSorted(order) == c.grouped || len(slices.Compact(slices.Sorted(slices.Values(order)))) != len(c.labels) {
			t.Errorf("%s is taken in the order %v", name, order)
		}
	}
}
