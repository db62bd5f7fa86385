package certify

import (
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/torch"
)

// PixelRounding is how far rounding an adversarial example to float32 can take it out of its ball.
// A certificate must cover it.
func PixelRounding(s *torch.Session, norm attacks.Norm, shape data.Shape) float64 {
	return norm.Of(s.Full(torch.Float64, 0x1p-23, 1, shape.Size())).Item()
}

// BoxWidth is the distance from a black image to a white one. A larger budget allows nothing more.
func BoxWidth(s *torch.Session, norm attacks.Norm, shape data.Shape) float64 {
	return norm.Of(s.Full(torch.Float64, 1, 1, shape.Size())).Item()
}

// InL2 is the largest L2 norm of n values whose ℓp norm is length: that times max(1, n^(1/2−1/p)).
func InL2(norm attacks.Norm, length float64, n int) float64 {
	if norm == attacks.Linf {
		return length * math.Sqrt(float64(n))
	}
	return length
}
