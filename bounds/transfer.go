package bounds

import "math"

// transfer evaluates Wang and Farnia's Theorem 1 on n images whose matrix has
// Frobenius norm b. Every activation has γᵢ = ξᵢ = 1.
func transfer(substitute *network, targets []*network, settings Settings, b float64, n int) Transfer {
	w := substitute.terms(estimated)
	lnLw, lnRw := w.lnProduct(), w.lnPrefixes()+w.lnCapacity()
	// The paper prints the inner product of this condition up to L; its Lemmas 1 and 2 have it up to i.
	lnLambda := lnLw + w.lnPrefixes() - math.Log1p(-settings.Tau)
	t := Transfer{
		Log10Lw: log10(lnLw), Log10Rw: log10(lnRw), Tau: settings.Tau, Log10LeastLambda: log10(lnLambda),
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
		ln(-ln(settings.Delta)/float64(n))/2,
		lnSum(ln(b), lnLw-lnLambda)+lnSum(lnRV, lnLw+lnRw-2*ln(settings.Tau))+ln(ln(n)*ln(t.D)/float64(n)))
	if t.Log10RV, t.Log10Order = log10(lnRV), log10(lnOrder); t.Log10Order != nil {
		t.Vacuous = new(lnOrder >= 0)
	}
	return t
}
