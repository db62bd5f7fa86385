package bounds

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A network is a model with its batch norms folded, and the norms of its layers.
type network struct {
	*models.Model
	convention Convention
	matrices   []matrix
	layers     []Layer // of each matrix, once it is measured
	residual   bool
}

// fold makes a network of a model, in float64.
func fold(s *torch.Session, m *models.Model, convention Convention) (*network, error) {
	exact := models.Weights{}
	for _, p := range m.Architecture.Params() {
		if exact[p.Key] = m.Weights[p.Key].Detach().To(torch.Float64); !allFinite(s, exact[p.Key]) {
			return nil, fault.Newf("%s holds NaN or an infinity, so the model has no norms; its training may have diverged", p.Key)
		}
	}
	n := newNetwork(m.With(exact).Folded(), convention)
	if len(n.matrices) == 0 {
		return nil, fault.Newf("the model has no conv or linear layer, so it has no norms")
	}
	for _, matrix := range n.matrices {
		if !allFinite(s, matrix.weight) {
			return nil, fault.Newf("the batch norm at %s has a negative running variance, so the model has no norms", matrix.Name)
		}
	}
	return n, nil
}

func newNetwork(folded *models.Model, convention Convention) *network {
	return &network{Model: folded, convention: convention, matrices: matricesOf(folded), residual: holds[models.Sum](folded.Architecture.Layers)}
}

func allFinite(s *torch.Session, t *torch.Tensor) (ok bool) {
	s.Do(func() { ok = t.IsFinite().Not().Sum().Item() == 0 })
	return ok
}

// holds reports whether a folded network has a layer of type L, at any depth.
func holds[L models.Layer](seq models.Sequence) bool {
	return slices.ContainsFunc(seq, func(layer models.Layer) bool {
		_, found := layer.(L)
		sum, _ := layer.(models.Sum)
		concat, _ := layer.(models.Concat)
		return found || slices.ContainsFunc(sum, holds[L]) || slices.ContainsFunc(concat, holds[L])
	})
}

// visit calls f on each matrix, under a progress bar, until it is interrupted.
func (n *network) visit(ctx context.Context, name string, f func(i int, m matrix)) error {
	bar := progress.Start(ctx, name, int64(len(n.matrices)))
	defer bar.Finish()
	for i, m := range n.matrices {
		if err := ctx.Err(); err != nil {
			return err
		}
		m.weight.Session().Do(func() { f(i, m) })
		bar.Add(1)
	}
	return nil
}

// estimate measures all the norms but the proven ones.
func (n *network) estimate(ctx context.Context) error {
	return n.visit(ctx, "layer norms", func(_ int, m matrix) { n.layers = append(n.layers, m.measure(n.convention)) })
}

// prove adds the proven spectral norms, and returns the network's Lipschitz bound.
func (n *network) prove(ctx context.Context) (lnL float64, err error) {
	asOperator := map[string]float64{}
	err = n.visit(ctx, "upper bounds", func(i int, m matrix) {
		asOperator[m.Name] = m.upper(Operator)
		if n.layers[i].SpectralUpper = asOperator[m.Name]; n.convention == Kernel && m.kind == convKind {
			n.layers[i].SpectralUpper = m.upper(Kernel)
		}
	})
	return lnLipschitz(n.Architecture.Layers, n.Architecture.Input, asOperator), err
}

// longestSide is the most rows or columns of any term.
func (n *network) longestSide() int {
	longest := n.terms(estimated).width()
	for _, m := range n.matrices {
		_, columns := m.shape(n.convention)
		longest = max(longest, columns)
	}
	return longest
}

func estimated(l Layer) float64 { return l.Spectral }
func proven(l Layer) float64    { return l.SpectralUpper }

// A term is what the theorems call a layer: one matrix, or a concatenation.
type term struct {
	name                              string
	lnSpectral, lnFrobenius, lnNorm21 float64
	units                             int
}

// terms are the layers W₁ to W_d of a theorem.
type terms []term

// terms lists the network's, with the given kind of spectral norm.
func (n *network) terms(spectral func(Layer) float64) terms {
	byName := map[string]term{}
	for _, l := range n.layers {
		byName[l.Name] = term{l.Name, ln(spectral(l)), ln(l.Frobenius), ln(l.Norm21), l.Units}
	}
	return n.collect(n.Architecture.Layers, n.Architecture.Input, byName)
}

func (n *network) collect(seq models.Sequence, in []int, byName map[string]term) (all terms) {
	for _, layer := range seq {
		switch l := layer.(type) {
		case models.Sum:
			for _, branch := range l {
				all = append(all, n.collect(branch, in, byName)...)
			}
		case models.Concat:
			all = append(all, n.stack(l, in, byName)...)
		default:
			if name, kind := identify(l); kind != "" {
				all = append(all, byName[name])
			}
		}
		in, _ = layer.Output(in)
	}
	return all
}

// stack makes one term of a concatenation's branches, as if their matrices stood
// one above another, or none if they have no weights. A branch of several layers
// stands for the matrix that adds as much to Φ and to the capacity as they do.
func (n *network) stack(concat models.Concat, in []int, byName map[string]term) terms {
	var names []string
	var spectral, frobenius, norm21 []float64
	out, _ := concat.Output(in)
	units := map[Convention]int{Operator: size(out), Kernel: out[0]}[n.convention]
	for _, branch := range concat {
		inner := n.collect(branch, in, byName)
		switch {
		case len(inner) == 0:
			spectral = append(spectral, lnLipschitz(branch, in, nil))
			continue
		case math.IsInf(inner.lnProduct(), -1): // a zero branch adds nothing
			spectral, frobenius, norm21 = append(spectral, lnZero), append(frobenius, lnZero), append(norm21, lnZero)
		default:
			spectral = append(spectral, inner.lnProduct())
			frobenius = append(frobenius, inner.lnPhi()/2)
			norm21 = append(norm21, inner.lnProduct()+inner.lnCapacity())
		}
		names, units = append(names, each(inner, func(t term) string { return t.name })...), max(units, inner.width())
	}
	if names == nil {
		return nil
	}
	return terms{{strings.Join(names, "+"), lnNorm(2, spectral...), lnNorm(2, frobenius...), lnSum(norm21...), units}}
}

var lnZero = math.Inf(-1)

// width is the theorems' h.
func (ts terms) width() int { return slices.Max(each(ts, func(t term) int { return t.units })) }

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
	return lnSum(each(ts, func(t term) float64 {
		product += t.lnSpectral
		return product
	})...)
}

// lnCapacity is (Σ (‖Wᵢ‖₂,₁/‖Wᵢ‖₂)^⅔)^(3/2).
func (ts terms) lnCapacity() float64 {
	return lnNorm(2.0/3, each(ts, func(t term) float64 { return t.lnNorm21 - t.lnSpectral })...)
}

func (t term) lnStableRank() float64 { return 2 * (t.lnFrobenius - t.lnSpectral) }

// lnPhi is Φ = ∏‖Wᵢ‖₂² · Σ‖Wᵢ‖_F²/‖Wᵢ‖₂².
func (ts terms) lnPhi() float64 { return 2*ts.lnProduct() + lnSum(each(ts, term.lnStableRank)...) }

// plusOne puts ‖Wᵢ‖₂ + 1 in place of ‖Wᵢ‖₂, as Theorem 9 does.
func (ts terms) plusOne() terms {
	return each(ts, func(t term) term {
		t.lnSpectral = lnSum(t.lnSpectral, 0)
		return t
	})
}

func (ts terms) contributions() []Contribution {
	lnRanks := lnSum(each(ts, term.lnStableRank)...)
	ranked := slices.SortedStableFunc(slices.Values(ts), func(a, b term) int { return cmp.Compare(b.lnSpectral, a.lnSpectral) })
	return each(ranked, func(t term) Contribution {
		return Contribution{t.name, log10(2 * t.lnSpectral), finite(math.Exp(t.lnStableRank())), finite(math.Exp(t.lnStableRank() - lnRanks))}
	})
}

// Log10Phi returns the spectral complexity Φ of a model, or nil if a layer is
// zero or not finite. It works in the weights' own precision and proves nothing,
// so it is cheap enough to follow over the epochs. The convention "" is [Operator].
func Log10Phi(m *models.Model, convention Convention) (phi *float64) {
	params := m.Architecture.Params()
	if len(params) == 0 {
		return nil
	}
	m.Weights[params[0].Key].Session().Do(func() {
		n := newNetwork(m.Folded(), cmp.Or(convention, Operator))
		n.layers = each(n.matrices, func(m matrix) Layer { return m.measure(n.convention) })
		phi = log10(n.terms(estimated).lnPhi())
	})
	return phi
}
