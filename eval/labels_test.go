package eval_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/eval"
)

// simulate returns the outcome of a model that is given as its logits for an image of each label.
func simulate(labels []int, logits func(label int) []float64) *eval.Outcome {
	out := &eval.Outcome{Labels: labels}
	for _, y := range labels {
		z := logits(y)
		out.Predictions = append(out.Predictions, floats.MaxIdx(z))
		out.Surprise += (floats.LogSumExp(z) - floats.Max(z)) / float64(len(labels))
	}
	return out
}

func normal(r *rand.Rand, n int, scale float64) []float64 {
	v := make([]float64, n)
	for i := range v {
		v[i] = scale * r.NormFloat64()
	}
	return v
}

func drawLabels(r *rand.Rand, classes, images int) []int {
	labels := make([]int, images)
	for i := range labels {
		labels[i] = r.IntN(classes)
	}
	return labels
}

// trained raises the logit of class(label) by skill standard deviations of the noise.
func trained(r *rand.Rand, classes int, skill, scale float64, class func(label int) int) func(int) []float64 {
	return func(label int) []float64 {
		z := normal(r, classes, scale)
		z[class(label)] += skill * scale
		return z
	}
}

func TestMislabelledNamesTheCause(t *testing.T) {
	source := rand.NewPCG(1, 0)
	r := rand.New(source)
	ten, thousand := r.Perm(10), r.Perm(1000)
	for name, c := range map[string]struct {
		classes, outputs, images int
		skill, scale             float64
		class                    func(int) int
		offset                   string
	}{
		"beside a background class": {1000, 1001, 20, 5, 2, func(y int) int { return y + 1 }, "add 1 "},
		"shifted by five":           {10, 15, 50, 3, 1, func(y int) int { return y + 5 }, "add 5 "},
		"rotated":                   {10, 10, 200, 4, 1, func(y int) int { return (y + 1) % 10 }, ""},
		"rotated back":              {10, 10, 200, 4, 1, func(y int) int { return (y + 9) % 10 }, ""},
		"permuted, and unsure":      {10, 10, 200, 2.3, 0.3, func(y int) int { return ten[y] }, ""},
		"two classes":               {2, 2, 60, 3, 2, func(y int) int { return 1 - y }, ""},
		"one swap":                  {10, 10, 300, 4, 1, func(y int) int { return []int{0, 2, 1, 3, 4, 5, 6, 7, 8, 9}[y] }, ""},
		"a subset, renumbered":      {10, 1000, 60, 5, 2, func(y int) int { return thousand[y] }, ""},
		"three images a class":      {100, 1000, 300, 4.5, 1, func(y int) int { return thousand[y] }, ""},
		"an image a class":          {1000, 1000, 50, 5, 3, func(y int) int { return thousand[y] }, ""},
	} {
		source.Seed(3, 0)
		got := simulate(drawLabels(r, c.classes, c.images), trained(r, c.outputs, c.skill, c.scale, c.class)).Mislabelled()
		if got == "" || !strings.Contains(got, c.offset) || strings.Contains(got, "label_offset") != (c.offset != "") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestMislabelledSparesWeakCollapsedAndUntrainedModels(t *testing.T) {
	source := rand.NewPCG(0, 0)
	r := rand.New(source)
	// An untrained network's logits are a bias, a response to the class's look, and noise.
	untrained := func(classes int, bias, look, noise float64) func(int) []float64 {
		shared, looks := normal(r, classes, bias), map[int][]float64{}
		return func(label int) []float64 {
			if looks[label] == nil {
				looks[label] = floats.AddTo(make([]float64, classes), shared, normal(r, classes, look))
			}
			return floats.AddTo(make([]float64, classes), looks[label], normal(r, classes, noise))
		}
	}
	same := func(y int) int { return y }
	for name, model := range map[string]func(classes int) func(int) []float64{
		"guessing":       func(k int) func(int) []float64 { return trained(r, k, 0, 1, same) },
		"weak":           func(k int) func(int) []float64 { return trained(r, k, math.Sqrt(math.Log(float64(k))), 3, same) },
		"good":           func(k int) func(int) []float64 { return trained(r, k, 4, 3, same) },
		"merging":        func(k int) func(int) []float64 { return trained(r, k, 5, 3, func(y int) int { return y / 2 * 2 }) },
		"collapsed":      func(k int) func(int) []float64 { return untrained(k, 100, 10, 10) },
		"untrained":      func(k int) func(int) []float64 { return untrained(k, 0.3, 0.1, 0.1) },
		"untrained, raw": func(k int) func(int) []float64 { return untrained(k, 0.1, 0.1, 0.1) },
	} {
		source.Seed(2, 0)
		alarms, runs := 0, 0
		for _, classes := range []int{2, 3, 5, 10, 100, 1000} {
			for _, images := range []int{3, 10, 50, 300} {
				for range min(100, 1+300_000/(classes*images)) {
					if runs++; simulate(drawLabels(r, classes, images), model(classes)).Mislabelled() != "" {
						alarms++
					}
				}
			}
		}
		if t.Logf("%s: %d false alarms in %d runs", name, alarms, runs); alarms > runs/400 {
			t.Errorf("%s: %d false alarms in %d runs", name, alarms, runs)
		}
	}
}

func TestAccuracyAtChanceIsRemarkedOn(t *testing.T) {
	for _, c := range []struct {
		labels, predictions []int
		copies              int
		want                string
	}{
		{[]int{0, 0, 1, 1}, []int{0, 1, 0, 1}, 50, "cannot be told from chance"},
		{[]int{7, 300, 900}, []int{5, 20, 41}, 1, "cannot be told from chance"},
		{[]int{0, 0, 1, 1}, []int{1, 1, 0, 1}, 50, "below chance"},
		{[]int{0, 0, 1, 1}, []int{0, 0, 0, 1}, 50, ""},
		{[]int{4}, []int{4}, 1, ""},
	} {
		out := eval.Outcome{Labels: slices.Repeat(c.labels, c.copies), Predictions: slices.Repeat(c.predictions, c.copies)}
		if got := strings.Join(out.CleanWarnings(), ""); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%v for %v: %q, want %q", c.predictions, c.labels, got, c.want)
		}
	}
}
