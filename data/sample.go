package data

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/internal/number"
)

// Sample returns n of the images, or all of them if n is 0 or there are fewer. See [Images.SampleOrder].
func (im *Images) Sample(n int) *Images {
	if n == 0 || n >= im.Len() || !im.Grouped() {
		return im.First(n)
	}
	return im.Select(im.SampleOrder()[:n])
}

// SampleOrder lists the images' positions so that the first few are a fair sample. That is their
// own order, unless they are grouped by class. It is then a random one, which is the same in every run.
func (im *Images) SampleOrder() []int {
	if im.Grouped() {
		return rand.New(rand.NewPCG(0, 3)).Perm(im.Len())
	}
	return number.Spread(im.Len(), im.Len())
}

// Grouped reports whether the images are in order of class, or neighbours share a label far more often than in a random order.
func (im *Images) Grouped() bool {
	counts, same, n := map[int]float64{}, 0.0, float64(im.Len())
	for i, label := range im.Labels {
		if counts[label]++; i > 0 && im.Labels[i-1] == label {
			same++
		}
	}
	if len(counts) < 2 {
		return false
	}
	classes, runs, expected := float64(len(counts)), n-same, 0.0
	for _, count := range counts {
		expected += count * (count - 1) / (n * (n - 1))
	}
	clumped := same/(n-1) > expected+(1-expected)/10 && distuv.Binomial{N: n - 1, P: expected}.Survival(same-1) < 1e-6
	return clumped || slices.IsSorted(im.Labels) || runs == classes && n >= 2*classes
}
