package bounds

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
)

// A lipschitzRule bounds how far an operator can stretch an L2 distance. Given the logarithms of the bounds up to
// its inputs and of its own matrix's norm, it gives that of the bound up to its result: NaN or infinite if none is proven.
type lipschitzRule func(n *graph.Node, lnIn []float64, lnMatrix float64) float64

var lipschitzRules = graph.Rules[lipschitzRule]{
	"sum":    func(_ *graph.Node, lnIn []float64, _ float64) float64 { return lnSum(lnIn...) },
	"concat": func(_ *graph.Node, lnIn []float64, _ float64) float64 { return lnNorm(2, lnIn...) },

	"conv": byMatrix, "linear": byMatrix, "batch_norm": byMatrix, "layer_norm": byMatrix,
	"dropout": unchanged, "flatten": unchanged, "subsample": unchanged,

	graph.AnyActivation: times(func(a graph.Activation, _, _ []int) float64 { return ln(a.Traits().Slope) }),
	"lrn":               times(func(l graph.LRN, _, _ []int) float64 { return lnResponseNorm(l) }),
	"global_avg_pool":   times(func(_ graph.GlobalAvgPool, in, _ []int) float64 { return -ln(in[1]*in[2]) / 2 }),
	"avg_pool": times(func(p graph.AvgPool, in, out []int) float64 {
		return ln(averageNorm(p, in[1], out[1]) * averageNorm(p, in[2], out[2]))
	}),
	// A max pool's constant is the root of the number of windows that one pixel can be the largest of.
	"max_pool": times(func(p graph.MaxPool, _, out []int) float64 {
		windows := ceilDiv(p.Kernel, cmp.Or(p.Stride, p.Kernel))
		return ln(min(windows, out[1])*min(windows, out[2])) / 2
	}),
}

func byMatrix(_ *graph.Node, lnIn []float64, lnMatrix float64) float64 { return lnIn[0] + lnMatrix }
func unchanged(_ *graph.Node, lnIn []float64, _ float64) float64       { return lnIn[0] }

// times is the rule of an operator whose constant follows from its settings and its shapes.
func times[O graph.Op](lnConstant func(op O, in, out []int) float64) lipschitzRule {
	return func(n *graph.Node, lnIn []float64, _ float64) float64 {
		return lnIn[0] + lnConstant(n.Op.(O), n.Inputs[0].Shape, n.Shape)
	}
}

// lnLipschitz returns a function that bounds the stretch from one node to any later one that
// depends on the images through it alone. spectral holds each matrix's norm, by its layer's name.
func lnLipschitz(from *graph.Node, spectral map[string]float64) (to func(*graph.Node) float64) {
	known := map[*graph.Node]float64{from: 0}
	to = func(n *graph.Node) float64 {
		if _, ok := known[n]; !ok {
			rule, _ := lipschitzRules.For(n) // The network was checked as it was folded.
			known[n] = rule(n, each(n.Inputs, to), ln(spectral[n.Name()]))
		}
		return known[n]
	}
	return to
}

// averageNorm bounds the norm of an average pool along one axis by Schur's test:
// the root of the largest column sum, as no row sums to more than 1. The pool is
// the Kronecker product of its two axes.
func averageNorm(pool graph.AvgPool, in, out int) float64 {
	columns := make([]float64, in)
	for i := range out {
		start := i*cmp.Or(pool.Stride, pool.Kernel) - pool.Padding
		window := columns[max(start, 0):min(start+pool.Kernel, in)]
		divisor := len(window)
		if pool.CountPadding {
			divisor = pool.Kernel
		}
		for j := range window {
			window[j] += 1 / float64(divisor)
		}
	}
	return math.Sqrt(slices.Max(columns))
}

// lnResponseNorm bounds the Jacobian of yᵢ = xᵢ/(k + tᵢ)^β, where tᵢ is α times
// the mean of x² over n channels. One part of it is diagonal, and at most k^−β.
// By Cauchy and Schwarz the rest is at most 2β√n·max t/(k + t)^(β+1), and that
// maximum lies at t = k/β.
func lnResponseNorm(l graph.LRN) float64 {
	if !(l.K > 0 && l.Alpha >= 0 && l.Beta >= 0) {
		return math.NaN()
	}
	return -l.Beta*ln(l.K) + math.Log1p(2*math.Sqrt(float64(l.Size))*math.Pow(l.Beta/(1+l.Beta), 1+l.Beta))
}
