package attacks

import "github.com/advgap/advgap/torch"

// polish lowers the margin itself, from the least that has been found: the other
// members' losses peak near its minimum but not at it. Gradients are taken at
// noisy copies, which smooths the small dips that ReLUs make, and the noise and
// the step both fade to nothing.
func polish(r *search, t try) {
	const firstStep, firstNoise = 2, 3 // in units of ε
	x, fade := r.carry(r.worst), 1.0
	noisy := func(f Classifier, x *torch.Tensor) (gradient, logits *torch.Tensor) {
		near := t.Norm.scatter(x, firstNoise*t.Eps*fade)
		gradient, _ = r.gradientOf(func(z *torch.Tensor) *torch.Tensor { return Margin(z, r.y).Neg() })(f, near)
		return gradient, nil
	}
	r.climb(x, t.steps, noisy, func(step int, gradient, _ *torch.Tensor) *torch.Tensor {
		next := t.Project(x.AddScaled(t.Norm.Direction(gradient), firstStep*t.Eps*fade), r.clean)
		r.see(next, r.f(next))
		fade = fading(step+1, t.steps)
		return next
	})
}
