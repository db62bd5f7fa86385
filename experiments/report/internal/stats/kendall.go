package stats

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"
)

// Tau is Kendall's tau-b, which allows for ties, and is nil if x or y is constant.
func Tau(x, y []float64) *float64 {
	pairs := float64(len(x) * (len(x) - 1) / 2)
	untied := (pairs - tiesIn(x).pairs) * (pairs - tiesIn(y).pairs)
	if untied == 0 {
		return nil
	}
	return new(concordance(x, y) / math.Sqrt(untied))
}

// Kendall is [Tau] with its test. For up to 33 pairs, p is that of the permutation test; for more, it is normal.
func Kendall(x, y []float64) Estimate {
	score := concordance(x, y)
	n, inX, inY := float64(len(x)), tiesIn(x), tiesIn(y)
	pairs := n * (n - 1) / 2
	tau := Tau(x, y)
	if tau == nil {
		return Estimate{}
	}
	if inX.pairs+inY.pairs == 0 && n <= 33 { // The least p is 2/n!.
		return Estimate{Value: tau, P: new(min(1, 2*inversionTail(len(x), int(pairs-math.Abs(score))/2))), TooFew: n < 5}
	} else if n <= 33 {
		p, least := permutationTail(x, y)
		return Estimate{Value: tau, P: &p, TooFew: least >= 0.05}
	}
	variance := (2*pairs*(2*n+5)-inX.spread-inY.spread)/18 + inX.pairs*inY.pairs/pairs + inX.triples*inY.triples/(18*pairs*(n-2))
	return Estimate{Value: tau, P: new(math.Erfc(math.Abs(score) / math.Sqrt(2*variance)))}
}

// concordance counts the concordant pairs, less the discordant ones.
func concordance(x, y []float64) (score float64) {
	for i := range x {
		for j := range i {
			score += float64(cmp.Compare(x[i], x[j]) * cmp.Compare(y[i], y[j]))
		}
	}
	return score
}

// permutationTail is the share of y's orders that agree or disagree with x as much as y does, and the least
// that this share could be. It takes every order of up to 7 values, and otherwise a seeded sample.
func permutationTail(x, y []float64) (p, least float64) {
	var orders [][]int
	if len(y) <= 7 {
		orders = combin.Permutations(len(y), len(y))
	} else {
		random := rand.New(rand.NewPCG(0, 0))
		for range 20_000 {
			orders = append(orders, random.Perm(len(y)))
		}
	}
	seen, moved := math.Abs(concordance(x, y)), slices.Clone(y)
	sizes := []float64{seen} // A sample must hold the order that was seen, or p could be 0.
	for _, order := range orders {
		for i, from := range order {
			moved[i] = y[from]
		}
		sizes = append(sizes, math.Abs(concordance(x, moved)))
	}
	if len(y) <= 7 {
		sizes = sizes[1:]
	}
	share := func(size float64) float64 {
		return float64(floats.Count(func(s float64) bool { return s >= size }, sizes)) / float64(len(sizes))
	}
	return share(seen), share(slices.Max(sizes))
}

// ties holds sums over each set of t equal values: t(t−1)/2, t(t−1)(t−2) and t(t−1)(2t+5).
type ties struct{ pairs, triples, spread float64 }

func tiesIn(values []float64) (sum ties) {
	counts := map[float64]float64{}
	for _, value := range values {
		counts[value]++
	}
	for _, t := range counts {
		sum = ties{sum.pairs + t*(t-1)/2, sum.triples + t*(t-1)*(t-2), sum.spread + t*(t-1)*(2*t+5)}
	}
	return sum
}

// inversionTail is the probability that a random order of n things has at most the given inversions.
func inversionTail(n, most int) (tail float64) {
	probability := make([]float64, most+1)
	probability[0] = 1
	for size := 2; size <= n; size++ { // the next thing adds 0 to size−1 inversions
		for k := most; k >= 0; k-- {
			for added := 1; added < size && added <= k; added++ {
				probability[k] += probability[k-added]
			}
			probability[k] /= float64(size)
		}
	}
	for _, p := range probability {
		tail += p
	}
	return tail
}
