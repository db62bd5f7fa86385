package train

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

// An optimizer updates parameters in place, as torch.optim's Adam, AdamW and SGD do,
// with one fused operator a step.
type optimizer struct {
	Settings
	beta1, beta2          float64
	params                []*torch.Tensor
	first, second, counts []*torch.Tensor // the moments and step count of each parameter, where used
}

func newOptimizer(c Settings, params []*torch.Tensor) *optimizer {
	o := &optimizer{Settings: c, params: params, beta1: 0.9, beta2: 0.999}
	for _, p := range params {
		if c.Optimizer != "sgd" || *c.Momentum > 0 {
			o.first = append(o.first, p.ZerosLike())
		}
		if c.Optimizer != "sgd" {
			o.second = append(o.second, p.ZerosLike())
			o.counts = append(o.counts, p.Session().Full(torch.Float32, 0))
		}
	}
	return o
}

func (o *optimizer) step(gradients []*torch.Tensor, rate float64) {
	const eps = 1e-8
	s := o.params[0].Session()
	for i, g := range gradients {
		gradients[i] = g.Contiguous() // the fused operators pair elements by their place in memory
	}
	if o.Optimizer == "sgd" {
		s.Call("_fused_sgd_", o.params, gradients, o.first, o.WeightDecay, *o.Momentum, rate, 0.0, false, false, false)
		return
	}
	s.Call("_foreach_add_.Scalar", o.counts, 1)
	s.Call("_fused_"+o.Optimizer+"_", o.params, gradients, o.first, o.second, []*torch.Tensor{}, o.counts,
		rate, o.beta1, o.beta2, o.WeightDecay, eps, false, false)
}

// state adds the optimizer's tensors to a run's saved state.
func (o *optimizer) state(into map[string]*torch.Tensor) {
	for kind, tensors := range map[string][]*torch.Tensor{"first": o.first, "second": o.second, "count": o.counts} {
		for i, t := range tensors {
			into[fmt.Sprintf("optimizer.%s.%d", kind, i)] = t
		}
	}
}
