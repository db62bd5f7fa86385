package graph

import (
	"cmp"

	"github.com/advgap/advgap/torch"
)

func init() { declare(BatchNorm{}) }

// BatchNorm is batch normalisation of images or of vectors.
type BatchNorm struct {
	Name string  `json:"name" read:"short"`
	Eps  float64 `json:"eps,omitempty" read:"positive"` // 0 means 1e-5
}

// Kind implements [Op].
func (BatchNorm) Kind() string { return "batch_norm" }

// Output implements [Layer].
func (BatchNorm) Output(in []int) ([]int, error) { return in, nil }

func (b BatchNorm) name() string { return b.Name }
func (b BatchNorm) eps() float64 { return cmp.Or(b.Eps, 1e-5) }

func (b BatchNorm) params(in []int) []Param {
	return []Param{
		{Key: b.Name + ".weight", Shape: in[:1], Trained: true, Start: 1},
		{Key: b.Name + ".bias", Shape: in[:1], Trained: true},
		{Key: b.Name + ".running_mean", Shape: in[:1]},
		{Key: b.Name + ".running_var", Shape: in[:1], Start: 1},
	}
}

const normMomentum = 0.1

// learns reports whether a pass uses the batch's statistics. One value a channel has no variance, so such a batch uses the running one.
func (BatchNorm) learns(p pass, x *torch.Tensor) bool {
	return p.mode == Training && x.Numel() > x.Shape()[1]
}

func (b BatchNorm) forward(p pass, x *torch.Tensor) *torch.Tensor {
	w := func(part string) *torch.Tensor { return p.weights[b.Name+"."+part] }
	return x.BatchNorm(w("weight"), w("bias"), w("running_mean"), w("running_var"), b.learns(p, x), normMomentum, b.eps())
}

// Diagonal returns the scale and shift of each channel in evaluation mode.
func (b BatchNorm) Diagonal(w Weights) (scale, shift *torch.Tensor) {
	scale = w[b.Name+".weight"].Div(w[b.Name+".running_var"].Add(b.eps()).Sqrt())
	return scale, w[b.Name+".bias"].Sub(w[b.Name+".running_mean"].Mul(scale))
}

func (BatchNorm) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (b BatchNorm) python(c call) string {
	return c.layer(c.in[0], "BatchNorm%dd(%d, eps=%g)", max(len(c.node.Shape)-1, 1), c.channels(), b.eps())
}
