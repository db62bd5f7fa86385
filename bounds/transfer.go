package bounds

import (
	"math"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
)

// transfer evaluates Wang and Farnia's Theorem 1 on training images whose matrix
// has Frobenius norm b. The products of norms are Lipschitz bounds, so branches, pools
// and activations enter them as they enter L.
func (r *run) transfer(substitute *network, targets []*network, b float64) Transfer {
	w, n := substitute.terms(estimated), r.Train.Len()
	lnLw, lnPrefixes := substitute.stretches()
	lnRw := lnPrefixes + w.lnCapacity()
	// The paper prints the inner product of this condition up to L; its Lemmas 1 and 2 have it up to i.
	lnLeast := lnLw + lnPrefixes - math.Log1p(-r.Tau)
	lnLambda := max(lnLeast, ln(r.Attack.Lambda()))
	t := Transfer{
		Log10Lw: log10(lnLw), Log10Rw: log10(lnRw), Tau: r.Tau, Log10LeastLambda: log10(lnLeast), Log10Lambda: log10(lnLambda),
		B: b, D: substitute.longestSide(), N: n,
	}
	if len(targets) == 0 {
		return t
	}
	lnRV := lnZero
	for _, target := range targets {
		lnLV, _ := target.stretches()
		lnRV, t.D = max(lnRV, lnLV+target.terms(estimated).lnCapacity()), max(t.D, target.longestSide())
	}
	// √(ln(1/δ)/n) + (B + L_w/λ)·(R_V + L_w·R_w/τ²)·ln n·ln D / n
	lnOrder := lnSum(
		ln(-ln(r.Delta)/float64(n))/2,
		lnSum(ln(b), lnLw-lnLambda)+lnSum(lnRV, lnLw+lnRw-2*ln(r.Tau))+ln(ln(n)*ln(t.D)/float64(n)))
	if t.Log10RV, t.Log10Order = log10(lnRV), log10(lnOrder); t.Log10Order != nil && lnOrder >= 0 {
		t.Vacuous = new(true) // A small order promises nothing, as it has no constants.
	}
	return t
}

// stretches returns the network's Lipschitz bound by the estimated norms, and the sum of the
// bounds up to each layer's output. In a chain they are ∏‖Wᵢ‖₂ and Σᵢ∏_{j≤i}‖Wⱼ‖₂.
func (n *network) stretches() (lnL, lnPrefixes float64) {
	spectral := map[string]float64{}
	for _, l := range n.layers {
		spectral[l.Name] = l.Spectral
	}
	upTo := graph.LnLipschitz(n.graph.Nodes[0], spectral)
	return upTo(n.graph.Output()), lnSum(lists.Each(n.terms(estimated), func(t term) float64 { return upTo(t.node) })...)
}
