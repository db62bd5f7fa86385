package reg

import "github.com/advgap/advgap/torch"

// A Clipper holds one operator's norm σ at or below β during training, by
// using W / max(1, σ/β) in place of its weight W (Wang and Farnia, eq. 14).
type Clipper struct {
	op   Operator
	beta float64

	// Vector is the power iteration's estimate of the top singular vector. It
	// persists from update to update, and belongs in a training run's saved state.
	Vector *torch.Tensor
}

// NewClipper returns a clipper whose estimate has been warmed up on weight. It
// lasts until the current scope ends.
func NewClipper(op Operator, weight *torch.Tensor, beta float64) *Clipper {
	const warmUp = 30
	c := &Clipper{op: op, beta: beta, Vector: startVector(op, weight)}
	for range warmUp {
		weight.Session().Do(func() { c.Step(weight) })
	}
	return c
}

// Step takes one step of power iteration and returns the clipped weight.
// Gradients flow through σ. It reads nothing back from the device.
func (c *Clipper) Step(weight *torch.Tensor) *torch.Tensor {
	return weight.Session().Compute(func() *torch.Tensor { return weight.Div(c.StepDivisor(weight)) })
}

// StepDivisor is [Clipper.Step] that returns max(1, σ/β), for a weight that is a product of the trained ones.
func (c *Clipper) StepDivisor(weight *torch.Tensor) *torch.Tensor {
	const tiny = 1e-30
	return weight.Session().Compute(func() *torch.Tensor {
		u := c.op.Apply(weight.Detach(), c.Vector)
		v := c.op.Adjoint(weight, u.Div(u.Norm(2).Maximum(tiny)))
		sigma := v.Norm(2)
		c.Vector.CopyFrom(torch.Where(sigma.Gt(tiny), v.Div(sigma), c.Vector).Detach())
		return sigma.Div(c.beta).Maximum(1)
	})
}

// ConvergedDivisor is max(1, σ/β) for the true norm σ, not the running estimate. It leaves the clipper as it is.
func (c *Clipper) ConvergedDivisor(weight *torch.Tensor) float64 {
	return max(1, Norm(c.op, weight)/c.beta)
}

// EstimatedDivisor is the max(1, σ/β) that the next step would divide by. It leaves the clipper as it is.
func (c *Clipper) EstimatedDivisor(weight *torch.Tensor) float64 {
	ahead := Clipper{op: c.op, beta: c.beta, Vector: c.Vector.Clone()}
	return ahead.StepDivisor(weight).Item()
}

// Flatten returns a weight near the given one whose norm is about β at most. It lowers only the singular values that are
// too large, where dividing would shrink all that a trained layer has learnt. Each step is Polyak's on the norm.
func (c *Clipper) Flatten(weight *torch.Tensor) *torch.Tensor {
	const steps, noise = 150, 0.1
	s, flat := weight.Session(), weight.Detach()
	excess := c.EstimatedDivisor(flat) - 1
	for step := range steps {
		level := 1 + excess*max(0, 1-2*float64(step)/steps) // It falls slowly, so that only the top of the spectrum passes it.
		s.Do(func() {
			w := flat.Variable()
			divisor := c.StepDivisor(w)
			gradient := torch.Grad(divisor, w)[0]
			flat.Set(flat.Sub(gradient.Mul(divisor.Detach().Sub(level).ReLU().Div(gradient.Square().Sum().Maximum(1e-30)))))
			// The next largest singular vector is orthogonal to this one, so only noise leads to it.
			random := s.Randn(c.Vector.Shape()...)
			c.Vector.CopyFrom(c.Vector.AddScaled(random.Div(random.Norm(2)), noise))
		})
	}
	return flat
}
