package bounds

import (
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/number"
)

// A statement is one of Xiao, Sun and Luo's theorems, with all that goes into it but γ.
type statement struct {
	theorem   int
	margins   sample // of the m training images
	norm      attacks.Norm
	b, box    float64 // the largest norm of those images, and of any image at all
	eps       float64
	lnKappa   float64 // Theorem 3 only
	orderOnly bool    // whether the proof's constants do not cover the attack
}

// pacBayes is what the theorems need of the network.
type pacBayes struct {
	Settings
	estimated, proven terms
	residual          bool
	inputs, longest   int     // the values in an image, and the longest side of a matrix
	explicit          bool    // whether the proof covers the network
	lnPools           float64 // the product of the pools' Lipschitz constants
}

func newPACBayes(n *network, settings Settings) pacBayes {
	t := traitsOf(n)
	flattened := n.convention == Kernel && n.holds("conv")
	p := pacBayes{
		Settings: settings, estimated: n.terms(estimated), proven: n.terms(proven), residual: n.residual,
		inputs: number.Product(n.Architecture.Input), longest: n.longestSide(),
		explicit: t.outsideProof() == nil && !flattened, lnPools: t.lnPools,
	}
	if p.residual {
		p.estimated = p.estimated.plusOne()
	}
	return p
}

func (p pacBayes) bound(st statement) Bound {
	gamma, rule := st.margins.gamma(p.Gamma)
	b := Bound{
		Theorem: st.theorem, Residual: p.residual, Value: p.value(st, gamma, rule),
		Norm: st.norm, B: st.b, Eps: st.eps, Depth: len(p.estimated), Width: p.estimated.width(), M: len(st.margins),
	}
	if rule != GivenGamma && b.Gamma != nil {
		b.AtMedian = new(p.value(st, st.margins.medianGamma(), MedianGamma))
	}
	if st.theorem == 3 {
		b.Log10Kappa = log10(st.lnKappa)
	}
	return b
}

func (p pacBayes) value(st statement, gamma float64, rule GammaRule) Value {
	if math.IsNaN(gamma) {
		return Value{GammaRule: rule}
	}
	lnPhi := p.estimated.lnPhi()
	if st.theorem == 3 && st.eps > 0 { // Φ·(1 + (ε/κ)·∏‖Wᵢ‖₂·Σᵢ∏_{j≤i}‖Wⱼ‖₂)
		lnPhi += lnSum(0, ln(st.eps)-st.lnKappa+p.estimated.lnProduct()+p.estimated.lnPrefixes())
	}
	loss := float64(len(st.margins)-len(st.margins.above(gamma))) / float64(len(st.margins))
	v := Value{
		Gamma: &gamma, GammaRule: rule, MarginLoss: &loss,
		Log10PhiByGamma2: log10(lnPhi - 2*ln(gamma)), Log10Order: log10(p.lnOrder(st, lnPhi, gamma)),
	}
	reachesOne := func(log10 *float64) bool { return log10 != nil && loss+math.Pow(10, *log10) >= 1 }
	if p.explicit && !st.orderOnly {
		v.Log10Explicit = log10(p.lnExplicit(st, gamma))
	}
	if v.Log10Explicit != nil {
		v.Vacuous = new(reachesOne(v.Log10Explicit))
	} else if reachesOne(v.Log10Order) { // A small order promises nothing, as it has no constants.
		v.Vacuous = new(true)
	}
	return v
}

// lnOrder is √( ((B+ε)²·d²·h·ln(dh)·Φ + ln(dm/δ)) / (γ²·m) ).
func (p pacBayes) lnOrder(st statement, lnPhi, gamma float64) float64 {
	d, h, m := float64(len(p.estimated)), float64(p.estimated.width()), float64(len(st.margins))
	lnComplexity := 2*ln(certify.InL2(st.norm, st.b+st.eps, p.inputs)*d) + ln(h*ln(d*h)) + lnPhi
	return (lnSum(lnComplexity, ln(ln(d*m)-ln(p.Delta))) - 2*ln(gamma) - ln(m)) / 2
}

// lnExplicit is 4·√( (KL + ln(6dm²/δ)) / (m−1) ), which is Lemma 7 with a union
// over d·m priors, and KL = (42²e²/2)·(B+ε)²·d²·h·ln(4dh)·Φ/γ² from appendix A.3.
// The proof needs h to cover both sides of each matrix, and B every image. Each
// pool multiplies B + ε by its Lipschitz constant, as it does any perturbation that passes it.
func (p pacBayes) lnExplicit(st statement, gamma float64) float64 {
	d, h, m := float64(len(p.proven)), float64(p.longest), float64(len(st.margins))
	lnKL := ln(42*42*math.E*math.E/2) + 2*ln(certify.InL2(st.norm, st.box+st.eps, p.inputs)*d) + ln(h*ln(4*d*h)) +
		p.proven.lnPhi() + 2*p.lnPools - 2*ln(gamma)
	return ln(4) + (lnSum(lnKL, ln(ln(6*d*m*m)-ln(p.Delta)))-ln(m-1))/2
}
