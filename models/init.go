package models

import (
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// Init is how conv and linear layers start. The zero value is [PyTorchInit].
type Init string

// Each draws weights uniformly from ±b.
const (
	PyTorchInit Init = "pytorch" // b = 1/√fan_in, for biases too
	XavierInit  Init = "xavier"  // b = √(6/(fan_in + fan_out)); zero biases
	KaimingInit Init = "kaiming" // b = √(6/fan_in); zero biases
)

// Validate checks that i is one of the constants, or empty.
func (i Init) Validate() error {
	if i != "" && i != PyTorchInit && i != XavierInit && i != KaimingInit {
		return fault.Newf("unknown init %q; the choices are pytorch, xavier and kaiming", string(i))
	}
	return nil
}

func (i Init) draw(s *torch.Session, p Param) *torch.Tensor {
	fanIn, bound := float64(p.FanIn), 0.0
	switch isWeight := len(p.Shape) > 1; {
	case p.FanIn == 0:
		return s.Full(torch.Float32, p.Start, p.Shape...)
	case i == "" || i == PyTorchInit:
		bound = 1 / math.Sqrt(fanIn)
	case isWeight && i == XavierInit:
		bound = math.Sqrt(6 / (fanIn + number.Volume(p.Shape)/float64(p.Shape[1])))
	case isWeight:
		bound = math.Sqrt(6 / fanIn)
	}
	return s.Compute(func() *torch.Tensor { return s.Rand(p.Shape...).Mul(2 * bound).Sub(bound) })
}
