package data

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

// Split deals the images into two disjoint groups, the first with the given
// share of them, and returns their positions. It depends on the labels and the
// seed alone. Both groups, and the first n of either, keep the classes' proportions.
func (im *Images) Split(share float64, seed int) (first, rest []int) {
	order := rand.New(rand.NewPCG(uint64(seed), 0)).Perm(im.Len())
	total, seen := map[int]float64{}, map[int]float64{}
	for _, label := range im.Labels {
		total[label]++
	}
	// Spread each class evenly over [0,1], and read the images off in that order.
	place := make([]float64, im.Len())
	for _, i := range order {
		label := im.Labels[i]
		place[i] = (seen[label] + 0.5) / total[label]
		seen[label]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(place[a], place[b]) })
	cut := int(math.Round(share * float64(len(order))))
	return order[:cut:cut], order[cut:]
}

// HoldOut splits data that names no splits: a fifth of each class for testing, and the rest for training.
func (im *Images) HoldOut() (test, train []int) { return im.Split(0.2, 0) }
