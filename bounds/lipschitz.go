package bounds

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
)

// lnLipschitz bounds how far a layer of a folded model can stretch an L2
// distance, given the spectral norm of each layer with weights. It is NaN or
// infinite where no constant is proven.
func lnLipschitz(layer models.Layer, in []int, spectral map[string]float64) float64 {
	ofBranch := func(branch models.Sequence) float64 { return lnLipschitz(branch, in, spectral) }
	out, _ := layer.Output(in)
	switch l := layer.(type) {
	case models.Sequence:
		total := 0.0
		for _, inner := range l {
			total += lnLipschitz(inner, in, spectral)
			in, _ = inner.Output(in)
		}
		return total
	case models.Sum:
		return lnSum(each(l, ofBranch)...)
	case models.Concat:
		return lnNorm(2, each(l, ofBranch)...)
	case models.Conv, models.Linear, models.BatchNorm:
		name, _ := identify(l)
		return ln(spectral[name])
	case models.MaxPool: // the root of the number of windows that one pixel can be the largest of
		windows := ceilDiv(l.Kernel, cmp.Or(l.Stride, l.Kernel))
		return ln(min(windows, out[1])*min(windows, out[2])) / 2
	case models.AvgPool:
		return ln(averageNorm(l, in[1], out[1]) * averageNorm(l, in[2], out[2]))
	case models.GlobalAvgPool:
		return -ln(in[1]*in[2]) / 2
	case models.LRN:
		return lnResponseNorm(l)
	case models.Activation:
		return ln(steepest(l))
	case models.Dropout, models.Flatten, models.Subsample:
		return 0
	}
	return math.NaN()
}

// slopes holds each activation's largest slope, rounded up.
var slopes = map[models.Activation]float64{
	models.ReLU: 1, models.ELU: 1, models.Tanh: 1, "leaky_relu": 1, "sigmoid": 0.25, "silu": 1.0998394, "gelu": 1.1289042,
}

// steepest is an activation's Lipschitz constant, or NaN if none is known.
func steepest(a models.Activation) float64 {
	if text, leaky := strings.CutPrefix(string(a), "leaky_relu:"); leaky {
		slope, _ := number.Parse(text) // The architecture is valid.
		return max(1, math.Abs(slope))
	}
	return cmp.Or(slopes[a], math.NaN())
}

// averageNorm bounds the norm of an average pool along one axis by Schur's test:
// the root of the largest column sum, as no row sums to more than 1. The pool is
// the Kronecker product of its two axes.
func averageNorm(pool models.AvgPool, in, out int) float64 {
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
func lnResponseNorm(l models.LRN) float64 {
	if !(l.K > 0 && l.Alpha >= 0 && l.Beta >= 0) {
		return math.NaN()
	}
	return -l.Beta*ln(l.K) + math.Log1p(2*math.Sqrt(float64(l.Size))*math.Pow(l.Beta/(1+l.Beta), 1+l.Beta))
}
