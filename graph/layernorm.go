package graph

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/torch"
)

func init() { declare(LayerNorm{}) }

// LayerNorm gives a vector, or the channels of each pixel, a mean of 0 and a variance of 1, and then scales and shifts each value.
type LayerNorm struct {
	Name  string  `json:"name" read:"short"`
	Eps   float64 `json:"eps,omitempty" read:"positive"` // 0 means 1e-5
	Whole bool    `json:"whole,omitempty"`               // whether to take all of an image together, with a scale for each value
}

// Kind implements [Op].
func (LayerNorm) Kind() string { return "layer_norm" }

// Output implements [Layer].
func (LayerNorm) Output(in []int) ([]int, error) { return in, nil }

func (l LayerNorm) name() string { return l.Name }

func (l LayerNorm) params(in []int) []Param {
	if !l.Whole {
		in = in[:1]
	}
	return []Param{{Key: l.Name + ".weight", Shape: in, Trained: true, Start: 1}, {Key: l.Name + ".bias", Shape: in, Trained: true}}
}

func (l LayerNorm) forward(p pass, x *torch.Tensor) *torch.Tensor {
	weight, bias := p.weights[l.Name+".weight"], p.weights[l.Name+".bias"]
	normalise := func(v *torch.Tensor) *torch.Tensor { // It stays in fp32 under bf16.
		return v.Session().Call("layer_norm", v.To(weight.DType()), weight.Shape(), weight, bias, cmp.Or(l.Eps, 1e-5), true)[0].To(v.DType())
	}
	switch {
	case len(x.Shape()) == 2:
		return normalise(x)
	case l.Whole:
		return normalise(x).ChannelsLast()
	}
	return normalise(x.Permute(0, 2, 3, 1)).Permute(0, 3, 1, 2)
}

func (LayerNorm) traits(_, _ []int) Traits {
	return Traits{Role: Normalizer, Name: "layer normalisation"}
}

// Diagonal implements [Diagonal]. The Jacobian of (x − mean)/√(variance + eps) has a norm of at most 1/√eps, and reaches that at a constant x.
func (l LayerNorm) Diagonal(w Weights) (scale, shift *torch.Tensor) {
	return w[l.Name+".weight"].Flatten(0).Div(math.Sqrt(cmp.Or(l.Eps, 1e-5))), w[l.Name+".bias"].Flatten(0)
}

func (l LayerNorm) python(c call) string {
	before, after, shape := "", "", c.node.Params()[0].Shape
	if len(shape) < len(c.node.Shape) { // PyTorch normalises the last dimensions.
		before, after = ".permute(0, 2, 3, 1)", ".permute(0, 3, 1, 2)"
	}
	return c.layer(c.in[0]+before, "LayerNorm(%s, eps=%g)", pythonList(shape), cmp.Or(l.Eps, 1e-5)) + after
}
