package train

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// Under Muon (Jordan et al., "Muon: An optimizer for hidden layers in neural networks"), Adam trains what is no hidden layer's matrix, at this share of the rate.
const muonAdamShare = 0.1

// muonStep moves a matrix along its Nesterov momentum, with that momentum's singular values brought near 1.
func muonStep(weight, gradient, momentum *torch.Tensor, rate, decay float64) {
	const beta = 0.9
	s := weight.Session()
	s.Do(func() {
		s.Call("lerp_.Scalar", momentum, gradient, 1-beta)
		direction := newtonSchulz(s.Call("lerp.Scalar", gradient, momentum, beta)[0].Flatten(1))
		tall := math.Sqrt(max(1, float64(direction.Len())/float64(direction.Shape()[1])))
		weight.CopyFrom(weight.Mul(1-rate*decay).AddScaled(direction.Reshape(weight.Shape()...), -rate*tall))
	})
}

// newtonSchulz applies a·σ + b·σ³ + c·σ⁵ to a matrix's singular values, again and again.
func newtonSchulz(x *torch.Tensor) *torch.Tensor {
	const steps, a, b, c = 4, 3.4445, -4.775, 2.0315
	if x.Len() > x.Shape()[1] {
		return newtonSchulz(x.Permute(1, 0)).Permute(1, 0)
	}
	x = x.Div(x.Norm(2).Maximum(1e-30))
	for range steps {
		gram := x.Linear(x, nil)
		x = gram.Linear(gram, nil).Mul(c).AddScaled(gram, b).Linear(x.Permute(1, 0), nil).AddScaled(x, a)
	}
	return x
}
