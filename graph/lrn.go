package graph

import (
	"errors"
	"math"

	"github.com/advgap/advgap/torch"
)

func init() { declare(LRN{Alpha: 1e-4, Beta: 0.75, K: 1}) }

// LRN is PyTorch's LocalResponseNorm: x / (K + Alpha·mean(x²))^Beta, with the
// mean over Size neighbouring channels.
type LRN struct {
	Size  int     `json:"size" read:"short"`
	Alpha float64 `json:"alpha" read:"natural"`
	Beta  float64 `json:"beta" read:"natural"`
	K     float64 `json:"k" read:"positive"`
}

// Kind implements [Op].
func (LRN) Kind() string { return "lrn" }

// Output implements [Layer].
func (l LRN) Output(in []int) ([]int, error) {
	if len(in) != 3 || l.Size < 1 {
		return nil, errors.New("lrn takes images, and needs a size of 1 or more")
	}
	return in, nil
}

// The sum over channels is a 1×1 convolution with a band matrix, which is far
// faster than PyTorch's three-dimensional pool.
func (l LRN) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	s, c := x.Session(), x.Shape()[1]
	band := s.Call("triu", s.Call("tril", s.Full(x.DType(), l.Alpha/float64(l.Size), c, c), (l.Size-1)/2)[0], -(l.Size / 2))[0]
	energy := x.Mul(x).Conv2d(band.Reshape(c, c, 1, 1), s.Full(x.DType(), l.K, c), 1, 0, 1)
	return x.Mul(energy.Log().Mul(-l.Beta).Exp())
}

func (l LRN) traits(_, _ []int) Traits {
	return Traits{Role: Normalizer, Name: "local response normalisation", LnLipschitz: l.lnLipschitz()}
}

// lnLipschitz bounds the Jacobian of yᵢ = xᵢ/(k + tᵢ)^β, where tᵢ is α times
// the mean of x² over n channels. One part of it is diagonal, and at most k^−β.
// By Cauchy and Schwarz the rest is at most 2β√n·max t/(k + t)^(β+1), and that
// maximum lies at t = k/β.
func (l LRN) lnLipschitz() float64 {
	if !(l.K > 0 && l.Alpha >= 0 && l.Beta >= 0) {
		return math.NaN()
	}
	return -l.Beta*math.Log(l.K) + math.Log1p(2*math.Sqrt(float64(l.Size))*math.Pow(l.Beta/(1+l.Beta), 1+l.Beta))
}

func (l LRN) python(c call) string {
	return c.functional("local_response_norm", ", %d, alpha=%g, beta=%g, k=%g", l.Size, l.Alpha, l.Beta, l.K)
}
