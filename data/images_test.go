package data

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestFirstAndSelect(t *testing.T) {
	im := pattern(3, 0, 5, 6, 7)
	same(t, "first", im.First(2), pattern(3, 0, 5, 6))
	same(t, "all", []*Images{im.First(0), im.First(9)}, []*Images{im, im})
	same(t, "selected", im.Select([]int{1, 2}), pattern(3, 1, 6, 7))
	floats := &Images{Shape: Shape{1, 1, 1}, Floats: []float32{0.1, 0.2}, Labels: []int{0, 1}}
	same(t, "floats", floats.Select([]int{1, 0}).First(1), &Images{Shape: floats.Shape, Floats: []float32{0.2}, Labels: []int{1}})
}

func TestStats(t *testing.T) {
	// The channels are {0, 0, 1, 1} and constant 0.2, so each image lies √(2·¼) from the mean.
	for _, im := range []*Images{
		{Shape: Shape{2, 1, 2}, Pixels: []uint8{0, 0, 51, 51, 255, 255, 51, 51}, Labels: []int{0, 0}},
		{Shape: Shape{2, 1, 2}, Floats: []float32{0, 0, 0.2, 0.2, 1, 1, 0.2, 0.2}, Labels: []int{0, 0}},
	} {
		stats := testkit.Must(im.Measure(context.Background()))
		for i, got := range slices.Concat(stats.Mean, stats.Std, []float64{stats.MeanNorm}) {
			testkit.Near(t, "statistic", got, []float64{0.5, 0.2, 0.5, 0, math.Sqrt(0.5)}[i], 1e-7)
		}
	}
}

func TestSplitIsStratifiedAndSeeded(t *testing.T) {
	im := &Images{Labels: slices.Concat(slices.Repeat([]int{0}, 600), slices.Repeat([]int{1}, 300), slices.Repeat([]int{2}, 100))}
	first, rest := im.Split(0.3, 1)
	same(t, "sizes", []int{len(first), len(rest)}, []int{300, 700})
	same(t, "distinct images", len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(first, rest))))), 1000)
	for _, group := range [][]int{first, rest} {
		var counts [3]float64
		for n, i := range group {
			counts[im.Labels[i]]++
			for class, share := range []float64{0.6, 0.3, 0.1} {
				testkit.Near(t, "a class's count in a prefix", counts[class], share*float64(n+1), 1)
			}
		}
	}
	again, _ := im.Split(0.3, 1)
	other, _ := im.Split(0.3, 2)
	same(t, "repeats by seed", []bool{slices.Equal(first, again), slices.Equal(first, other)}, []bool{true, false})
}

func TestResidentServesEveryImage(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, im := range []*Images{
			{Shape: Shape{1, 1, 1}, Pixels: []uint8{0, 51, 255}, Labels: []int{4, 5, 6}},
			{Shape: Shape{1, 1, 1}, Floats: []float32{0, 0.2, 1}, Labels: []int{4, 5, 6}},
		} {
			resident := im.Upload(s)
			x, y := resident.Batch(torch.New(s, []int{2, 1}))
			testkit.AllNear(t, "batch", x, []float64{1, 0.2}, 1e-7)
			testkit.AllNear(t, "labels", y, []float64{6, 5}, 0)
			var batches [][]float64
			testkit.OK(t, im.Each(s, 2, func(x, y *torch.Tensor) error {
				batches = append(batches, torch.Values[float64](y))
				same(t, "shape", x.Shape(), []int{y.Len(), 1, 1, 1})
				return nil
			}))
			same(t, "batches", batches, [][]float64{{4, 5}, {6}})
		}
	})
}

func TestEachRefusesAnEmptyBatch(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) { testkit.Refused(t, pattern(3, 0, 5).Each(s, 0, nil), "batch size 0") })
}
