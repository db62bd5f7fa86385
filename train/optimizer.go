package train

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

// usualRates has each optimizer's default learning rate.
var usualRates = map[string]float64{"adam": 0.001, "adamw": 0.001, "sgd": 0.1, "muon": 0.02}

// An optimizer updates parameters in place, as torch.optim's Adam, AdamW and SGD do,
// with one fused operator a step, or as Muon does.
type optimizer struct {
	Settings
	beta1, beta2          float64
	params                []*torch.Tensor
	first, second, counts []*torch.Tensor // the moments and step count of each parameter, where used
	hidden                map[int]bool    // under Muon, whether each parameter is a hidden layer's matrix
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
	adam := func(name string, from, to int, rate float64) {
		s.Call("_fused_"+name+"_", o.params[from:to], gradients[from:to], o.first[from:to], o.second[from:to], []*torch.Tensor{}, o.counts[from:to],
			rate, o.beta1, o.beta2, o.WeightDecay, eps, false, false)
	}
	if o.Optimizer != "muon" {
		adam(o.Optimizer, 0, len(o.params), rate)
		return
	}
	for i := range o.params {
		if o.hidden[i] {
			muonStep(o.params[i], gradients[i], o.first[i], rate, o.WeightDecay)
		} else {
			adam("adamw", i, i+1, rate*muonAdamShare)
		}
	}
}

// state adds the optimizer's tensors to a run's saved state.
func (o *optimizer) state(into map[string]*torch.Tensor) {
	for kind, tensors := range map[string][]*torch.Tensor{"first": o.first, "second": o.second, "count": o.counts} {
		for i, t := range tensors {
			into[fmt.Sprintf("optimizer.%s.%d", kind, i)] = t
		}
	}
}
