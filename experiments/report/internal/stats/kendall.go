package stats

import (
	"cmp"
	"math"
)

// Kendall is tau-b, which allows for ties, and is undefined if x or y is constant.
// As in SciPy, p is exact for up to 33 pairs without ties, and otherwise normal.
func Kendall(x, y []float64) Estimate {
	score := 0.0 // concordant less discordant pairs
	for i := range x {
		for j := range i {
			score += float64(cmp.Compare(x[i], x[j]) * cmp.Compare(y[i], y[j]))
		}
	}
	n, inX, inY := float64(len(x)), tiesIn(x), tiesIn(y)
	pairs := n * (n - 1) / 2
	if inX.pairs == pairs || inY.pairs == pairs {
		return Estimate{}
	}
	tau := score / math.Sqrt((pairs-inX.pairs)*(pairs-inY.pairs))
	tooFew := n < 5 // The least exact p is 2/n!.
	if inX.pairs+inY.pairs == 0 && n <= 33 {
		return Estimate{Value: &tau, P: new(min(1, 2*inversionTail(len(x), int(pairs-math.Abs(score))/2))), TooFew: tooFew}
	}
	variance := (2*pairs*(2*n+5)-inX.spread-inY.spread)/18 + inX.pairs*inY.pairs/pairs + inX.triples*inY.triples/(18*pairs*(n-2))
	return Estimate{Value: &tau, P: new(math.Erfc(math.Abs(score) / math.Sqrt(2*variance))), TooFew: tooFew}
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

// inversionTail is the chance that a random order of n things has at most the given inversions.
func inversionTail(n, most int) (tail float64) {
	chance := make([]float64, most+1)
	chance[0] = 1
	for size := 2; size <= n; size++ { // the next thing adds 0 to size−1 inversions
		for k := most; k >= 0; k-- {
			for added := 1; added < size && added <= k; added++ {
				chance[k] += chance[k-added]
			}
			chance[k] /= float64(size)
		}
	}
	for _, p := range chance {
		tail += p
	}
	return tail
}
