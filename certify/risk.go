package certify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// HeldOutBound bounds the true robust error, with probability 1 − δ, if the result's images are a random
// sample that nothing was fitted to. With k of n not certified it is BetaInv(1 − δ; k + 1, n − k).
func (r *Result) HeldOutBound() float64 {
	if r.Certified == 0 {
		return 1
	}
	bound := mathext.InvRegIncBeta(float64(r.N-r.Certified+1), float64(r.Certified), 1-r.Delta)
	if r.Method == Smooth { // An image that is not robust is now and then certified.
		bound /= 1 - smoothingRisk
	}
	return min(bound, 1)
}

// Without returns the result with the flagged images not certified, so that a bound counts them as errors.
func (r Result) Without(flagged []bool) Result {
	r.Proven = slices.Clone(r.Proven)
	for i, flag := range flagged {
		if flag && r.Proven[i] {
			r.Proven[i], r.Certified = false, r.Certified-1
		}
	}
	r.CertifiedAccuracy = float64(r.Certified) / float64(r.N)
	return r
}

// PACBayesBound bounds the true robust error of weights w that were drawn once from a posterior Q, with probability 1 − δ
// over the images and the draw (Rivasplata et al., "PAC-Bayes Analysis Beyond the Usual Bounds"). The result must be w's, by
// any method but Smooth, on images that the prior P does not depend on. P is one of a number of priors that were fixed in advance.
// The bound is kl⁻¹(k/n, max(0, ln(Q(w)/P(w)) + ln(2·priors·√n/δ))/n).
func (r *Result) PACBayesBound(logRatio, priors float64) float64 {
	n := float64(r.N)
	return invertKL(float64(r.N-r.Certified)/n, max(0, logRatio+math.Log(priors)+math.Log(2*math.Sqrt(n)/r.Delta))/n)
}

// invertKL is the largest p with kl(q‖p) ≤ limit, rounded up.
func invertKL(q, limit float64) float64 {
	low, high := q, 1.0
	for range 60 {
		if p := (low + high) / 2; entropyTerm(q, p)+entropyTerm(1-q, 1-p) > limit {
			high = p
		} else {
			low = p
		}
	}
	return high
}

func entropyTerm(q, p float64) float64 {
	if q == 0 {
		return 0
	}
	return q * math.Log(q/p)
}
