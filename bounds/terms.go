package bounds

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

// A term is what the theorems call a layer: one matrix, or a concatenation.
type term struct {
	name                              string
	lnSpectral, lnFrobenius, lnNorm21 float64
	units                             int
	node                              *graph.Node // that gives its result
}

// terms are the layers W₁ to W_d of a theorem.
type terms []term

func estimated(l Layer) float64 { return l.Spectral }

func proven(l Layer) float64 { return l.SpectralUpper }

// terms lists the network's, with the given kind of spectral norm.
func (n *network) terms(spectral func(Layer) float64) terms {
	byName := map[string]term{}
	for _, l := range n.layers {
		byName[l.Name] = term{l.Name, ln(spectral(l)), ln(l.Frobenius), ln(l.Norm21), l.Units, nil}
	}
	return n.collect(n.graph.Nodes[0], n.graph.Output(), byName)
}

// collect lists the terms between two nodes, in order.
func (n *network) collect(from, to *graph.Node, byName map[string]term) terms {
	var parts []terms
	for node := to; node != from; node = node.Fork() {
		switch {
		case node.Op == graph.Op(graph.Cat{}):
			parts = append(parts, n.stack(node, byName))
		case len(node.Inputs) > 1:
			for _, branch := range slices.Backward(node.Inputs) {
				parts = append(parts, n.collect(node.Fork(), branch, byName))
			}
		case node.Params() != nil:
			t := byName[node.Name()]
			if t.node = node; node.Op.Kind() == "cpl" { // It stretches by its own constant, and not by its matrix's norm.
				t.lnSpectral = graph.LnLipschitz(node.Inputs[0], map[string]float64{t.name: math.Exp(t.lnSpectral)})(node)
			}
			parts = append(parts, terms{t})
		}
	}
	slices.Reverse(parts)
	return slices.Concat(parts...)
}

// stack makes one term of a concatenation's branches, as if their matrices stood
// one above another, or none if they have no weights. A branch of several layers
// stands for the matrix that adds as much to Φ and to the capacity as they do.
func (n *network) stack(concat *graph.Node, byName map[string]term) terms {
	var names []string
	var spectral, frobenius, norm21 []float64
	fork, units := concat.Fork(), concat.Shape[0]
	if n.convention == Operator {
		units = number.Product(concat.Shape)
	}
	for _, branch := range concat.Inputs {
		inner := n.collect(fork, branch, byName)
		switch {
		case len(inner) == 0:
			spectral = append(spectral, graph.LnLipschitz(fork, nil)(branch))
			continue
		case math.IsInf(inner.lnProduct(), -1): // a zero branch adds nothing
			spectral, frobenius, norm21 = append(spectral, lnZero), append(frobenius, lnZero), append(norm21, lnZero)
		default:
			spectral = append(spectral, inner.lnProduct())
			frobenius = append(frobenius, inner.lnPhi()/2)
			norm21 = append(norm21, inner.lnProduct()+inner.lnCapacity())
		}
		names, units = append(names, lists.Each(inner, func(t term) string { return t.name })...), max(units, inner.width())
	}
	if names == nil {
		return nil
	}
	return terms{{strings.Join(names, "+"), lnNorm(2, spectral...), lnNorm(2, frobenius...), lnSum(norm21...), units, concat}}
}

// width is the theorems' h.
func (ts terms) width() int { return slices.Max(lists.Each(ts, func(t term) int { return t.units })) }

// lnProduct is ∏‖Wᵢ‖₂.
func (ts terms) lnProduct() (total float64) {
	for _, t := range ts {
		total += t.lnSpectral
	}
	return total
}

// lnPrefixes is Σᵢ ∏_{j≤i} ‖Wⱼ‖₂.
func (ts terms) lnPrefixes() float64 {
	product := 0.0
	return lnSum(lists.Each(ts, func(t term) float64 {
		product += t.lnSpectral
		return product
	})...)
}

// lnCapacity is (Σ (‖Wᵢ‖₂,₁/‖Wᵢ‖₂)^⅔)^(3/2).
func (ts terms) lnCapacity() float64 {
	return lnNorm(2.0/3, lists.Each(ts, func(t term) float64 { return t.lnNorm21 - t.lnSpectral })...)
}

func (t term) lnStableRank() float64 { return 2 * (t.lnFrobenius - t.lnSpectral) }

// lnPhi is Φ = ∏‖Wᵢ‖₂² · Σ‖Wᵢ‖_F²/‖Wᵢ‖₂².
func (ts terms) lnPhi() float64 {
	return 2*ts.lnProduct() + lnSum(lists.Each(ts, term.lnStableRank)...)
}

// plusOne puts ‖Wᵢ‖₂ + 1 in place of ‖Wᵢ‖₂, as Theorem 9 does.
func (ts terms) plusOne() terms {
	return lists.Each(ts, func(t term) term {
		t.lnSpectral = lnSum(t.lnSpectral, 0)
		return t
	})
}

func (ts terms) contributions() []Contribution {
	lnRanks := lnSum(lists.Each(ts, term.lnStableRank)...)
	ranked := slices.SortedStableFunc(slices.Values(ts), func(a, b term) int { return cmp.Compare(b.lnSpectral, a.lnSpectral) })
	return lists.Each(ranked, func(t term) Contribution {
		return Contribution{t.name, log10(2 * t.lnSpectral), finite(math.Exp(t.lnStableRank())), finite(math.Exp(t.lnStableRank() - lnRanks))}
	})
}
