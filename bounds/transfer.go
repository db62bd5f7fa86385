package bounds

import "math"

// transfer evaluates Wang and Farnia's Theorem 1 on training images whose matrix
// has Frobenius norm b. Every activation has γᵢ = ξᵢ = 1.
func (r *run) transfer(substitute *network, targets []*network, b float64) Transfer {
	w, n := substitute.terms(estimated), r.Train.Len()
	lnLw, lnRw := w.lnProduct(), w.lnPrefixes()+w.lnCapacity()
	// The paper prints the inner product of this condition up to L; its Lemmas 1 and 2 have it up to i.
	lnLeast := lnLw + w.lnPrefixes() - math.Log1p(-r.Tau)
	lnLambda := max(lnLeast, ln(r.Attack.Lambda))
	t := Transfer{
		Log10Lw: log10(lnLw), Log10Rw: log10(lnRw), Tau: r.Tau, Log10LeastLambda: log10(lnLeast), Log10Lambda: log10(lnLambda),
		B: b, D: substitute.longestSide(), N: n,
	}
	if len(targets) == 0 {
		return t
	}
	lnRV := lnZero
	for _, target := range targets {
		v := target.terms(estimated)
		lnRV, t.D = max(lnRV, v.lnProduct()+v.lnCapacity()), max(t.D, target.longestSide())
	}
	// √(ln(1/δ)/n) + (B + L_w/λ)·(R_V + L_w·R_w/τ²)·ln n·ln D / n
	lnOrder := lnSum(
		ln(-ln(r.Delta)/float64(n))/2,
		lnSum(ln(b), lnLw-lnLambda)+lnSum(lnRV, lnLw+lnRw-2*ln(r.Tau))+ln(ln(n)*ln(t.D)/float64(n)))
	if t.Log10RV, t.Log10Order = log10(lnRV), log10(lnOrder); t.Log10Order != nil {
		t.Vacuous = new(lnOrder >= 0)
	}
	return t
}
