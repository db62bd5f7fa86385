package models

import (
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// Init is how conv and linear layers start, unless they have a constraint. The zero value is [PyTorchInit].
type Init string

// All but the last draw weights uniformly from ±b.
const (
	PyTorchInit Init = "pytorch" // b = 1/√fan_in, for biases too
	XavierInit  Init = "xavier"  // b = √(6/(fan_in + fan_out)); zero biases
	KaimingInit Init = "kaiming" // b = √(6/fan_in); zero biases
	IBPInit     Init = "ibp"     // normal, of standard deviation √(2π)/fan_in, under which an interval keeps its width; zero biases
)

// Validate checks that i is one of the constants, or empty.
func (i Init) Validate() error {
	if !slices.Contains([]Init{"", PyTorchInit, XavierInit, KaimingInit, IBPInit}, i) {
		return fault.Newf("unknown init %q; the choices are pytorch, xavier, kaiming and ibp", string(i))
	}
	return nil
}

func (i Init) draw(s *torch.Session, p graph.Param) *torch.Tensor {
	fanIn, bound := float64(p.FanIn), 0.0
	switch isWeight := len(p.Shape) > 1; {
	case p.FanIn == 0:
		return s.Full(torch.Float32, p.Start, p.Shape...)
	case p.Constraint != "": // Far from orthogonal, such a layer would lose its signal.
		return s.Compute(func() *torch.Tensor {
			return reg.Orthogonalize(s.Randn(p.Shape...).To(torch.Float64)).To(torch.Float32)
		})
	case i == "" || i == PyTorchInit:
		bound = 1 / math.Sqrt(fanIn)
	case isWeight && i == IBPInit:
		return s.Compute(func() *torch.Tensor { return s.Randn(p.Shape...).Mul(math.Sqrt(2*math.Pi) / fanIn) })
	case isWeight && i == XavierInit:
		bound = math.Sqrt(6 / (fanIn + number.Volume(p.Shape)/float64(p.Shape[1])))
	case isWeight:
		bound = math.Sqrt(6 / fanIn)
	}
	return s.Compute(func() *torch.Tensor { return s.Rand(p.Shape...).Mul(2 * bound).Sub(bound) })
}
