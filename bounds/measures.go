package bounds

import (
	"context"
	"math"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// measures returns the nine measures and five bounds that Neyshabur's
// generalization-bounds prints, always in the kernel convention. initial is the
// network before training, or nil.
func (n *network) measures(ctx context.Context, initial *network, gamma float64, m int) (measures, bounds []Measure, err error) {
	var l1Inf, frobenius, l3, spectral, schatten, trace float64 // logarithms of products over the layers
	moved21, movedF := []float64{math.NaN()}, []float64{math.NaN()}
	if initial != nil {
		moved21, movedF = nil, nil
	}
	err = n.visit(ctx, "norm measures", func(i int, w matrix) {
		rows, values := w.rows(), w.singularValues()
		lnSigma := ln(values.Max().Item())
		l1Inf, frobenius, l3 = l1Inf+lnMixedNorm(rows, 1, math.Inf(1)), frobenius+lnMixedNorm(rows, 2, 2), l3+lnMixedNorm(rows, 3, 1.5)
		spectral, schatten, trace = spectral+lnSigma, schatten+ln(values.Norm(1.5).Item()), trace+ln(values.Sum().Item())
		if initial != nil {
			moved := rows.Sub(initial.matrices[i].rows())
			moved21 = append(moved21, lnMixedNorm(moved, 2, 1)-lnSigma)
			movedF = append(movedF, ln(rows.Len())/2+lnMixedNorm(moved, 2, 2)-lnSigma)
		}
	})
	if err != nil {
		return nil, nil, err
	}
	overGamma := func(name string, lnValue float64) Measure { return Measure{name, log10(lnValue - ln(gamma))} }
	d := len(n.matrices)
	lnAlpha := ln(float64(d)+ln(number.Product(n.Architecture.Input))) / 2
	return []Measure{
			overGamma("l1_inf", l1Inf),
			overGamma("frobenius", frobenius),
			overGamma("l3_1.5", l3),
			overGamma("spectral", spectral),
			overGamma("schatten_1.5", schatten),
			overGamma("trace", trace),
			overGamma("path_1", n.lnPathNorm(1)),
			overGamma("path_1.5", n.lnPathNorm(1.5)),
			overGamma("path_2", n.lnPathNorm(2)),
		}, []Measure{
			overGamma("l1_inf", lnAlpha+l1Inf-ln(m)/2),
			overGamma("frobenius", lnAlpha+frobenius-ln(m)/2),
			overGamma("l3_1.5", lnAlpha+l3-ln(m)/3),
			overGamma("spectral_l2_1", ln(ln(m)*ln(n.parameters()))+spectral+lnNorm(2.0/3, moved21...)-ln(m)/2),
			overGamma("spectral_frobenius", ln(d)+spectral+lnNorm(2, movedF...)-ln(m)/2),
		}, nil
}

// lnMixedNorm is the q-norm of the rows' p-norms.
func lnMixedNorm(rows *torch.Tensor, p, q float64) float64 { return ln(rows.Norm(p, 1).Norm(q).Item()) }

func (n *network) parameters() (count int) {
	for _, node := range n.graph.Nodes {
		for _, p := range node.Params() {
			if p.Trained {
				count += number.Product(p.Shape)
			}
		}
	}
	return count
}

// lnPathNorm is the p-th root of the summed output on an image of ones, with
// |w|ᵖ in place of each parameter w.
func (n *network) lnPathNorm(p float64) (lnPaths float64) {
	if n.holds("dct") || n.holds("cpl") { // They multiply by signed numbers that are no parameters.
		return math.NaN()
	}
	s := n.matrices[0].weight.Session()
	s.Do(func() {
		power := func(w *torch.Tensor) *torch.Tensor {
			return s.Compute(func() *torch.Tensor { return w.Abs().Pow(p) })
		}
		weights := graph.Weights{}
		for _, m := range n.matrices {
			if weights[m.Name+".weight"] = power(m.weight); m.bias != nil {
				weights[m.Name+".bias"] = power(m.bias)
			}
		}
		ones := s.Full(torch.Float64, 1, append([]int{1}, n.Architecture.Input...)...)
		paths := n.graph.Run(ones, func(node *graph.Node, in ...*torch.Tensor) *torch.Tensor { return sumPaths(node, weights, in) })
		lnPaths = ln(paths.Sum().Item()) / p
	})
	return lnPaths
}

// sumPaths passes a sum of paths through a node. It leaves out what would squash the sum.
func sumPaths(n *graph.Node, w graph.Weights, in []*torch.Tensor) *torch.Tensor {
	if _, ok := n.Op.(graph.Diagonal); ok {
		scale, shift := asStored(n, w)
		return in[0].Reshape(scale.Len(), -1).Mul(scale.Unsqueeze(1)).Add(shift.Unsqueeze(1)).Reshape(in[0].Shape()...)
	} else if role := n.Traits().Role; role == graph.Pointwise || role == graph.Normalizer {
		return in[0]
	}
	return n.Forward(w, graph.Evaluation, in...)
}
