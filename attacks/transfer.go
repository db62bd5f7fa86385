package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// withParts wraps a probe in the transfer parts that the settings name, from the
// model outwards. Their state lasts until the caller's scope ends.
func (a pgd) withParts(p probe, clean *torch.Tensor) probe {
	c := a.settings
	if c.has("di") {
		p = diverse(p, c.Diversity)
	}
	if c.has("si") {
		p = scaled(p, c.Scales)
	}
	if c.has("vmi") {
		p = varianceTuned(p, clean.Session(), Ball{a.Norm, 1.5 * a.Eps}, c.Neighbors)
	}
	if c.has("ti") {
		p = smoothed(p, gaussian(clean.Session(), c.Kernel))
	}
	if c.Momentum > 0 {
		m := clean.ZerosLike()
		if p = withMomentum(p, m, c.Momentum); c.has("ni") {
			p = lookingAhead(p, m, a.Norm, c.Momentum*a.stepSize)
		}
	}
	return p
}

// withMomentum is mi: m ← decay·m + g/mean|g|, and m stands for the gradient.
func withMomentum(p probe, m *torch.Tensor, decay float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		m.Set(divide(gradient, gradient.Abs().Mean(1, 2, 3)).AddScaled(m, decay))
		return m, logits
	}
}

// lookingAhead is ni: it probes at x + stride·m, with m of unit length in L2.
func lookingAhead(p probe, m *torch.Tensor, norm Norm, stride float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		ahead := m
		if norm == L2 {
			ahead = L2.Direction(m)
		}
		gradient, _ := p(f, x.AddScaled(ahead, stride))
		return gradient, nil
	}
}

// varianceTuned is vmi: it adds the last step's mean gradient over a
// neighbourhood, less that step's own gradient.
func varianceTuned(p probe, s *torch.Session, around Ball, neighbors int) probe {
	lastX, lastGradient, first := s.Slot(), s.Slot(), true
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		tuned := gradient
		if !first {
			tuned = gradient.Sub(lastGradient).Add(meanOf(s, neighbors, func(int) *torch.Tensor {
				nearby, _ := p(f, lastX.AddScaled(around.Norm.noise(x), around.Eps))
				return nearby
			}))
		}
		first = false
		lastX.Set(x)
		lastGradient.Set(gradient)
		return tuned, logits
	}
}

// scaled is si: the mean gradient of the loss at x/2ⁱ.
func scaled(p probe, scales int) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		return meanOf(x.Session(), scales, func(i int) *torch.Tensor {
			gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(x.Mul(math.Ldexp(1, -i))) }, x)
			return gradient
		}), nil
	}
}

// meanOf averages n terms, and holds one at a time.
func meanOf(s *torch.Session, n int, term func(i int) *torch.Tensor) *torch.Tensor {
	sum := s.Full(torch.Float32, 0)
	for i := range n {
		s.Do(func() { sum.Set(sum.Add(term(i))) })
	}
	return sum.Div(n)
}

// smoothed is ti: it convolves each channel of the gradient with a kernel.
func smoothed(p probe, kernel *torch.Tensor) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		gradient, logits := p(f, x)
		channels, side := x.Shape()[1], kernel.Len()
		return gradient.Conv2d(kernel.Expand(channels, 1, side, side), nil, 1, side/2, channels), logits
	}
}

// gaussian returns a side×side kernel that reaches three deviations each way, and sums to 1.
func gaussian(s *torch.Session, side int) *torch.Tensor {
	line := s.Arange(side).Mul(6 / float64(side-1)).Sub(3).Square().Mul(-0.5).Exp()
	line = line.Div(line.Sum())
	return line.Unsqueeze(1).Mul(line)
}

// diverse is di: with some probability, the classifier sees an image shrunk to
// 90–100% of its side and padded back with black, at a random place.
func diverse(p probe, probability float64) probe {
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		s, shape := x.Session(), x.Shape()
		draw := func() *torch.Tensor { return s.Rand(x.Len(), 1, 1, 1) }
		scale := torch.Where(draw().Lt(probability), draw().Mul(0.1).Add(0.9), 1)
		rows, columns := shrinking(shape[2], scale, draw()), shrinking(shape[3], scale, draw()).Permute(0, 1, 3, 2)
		gradient, _ := p(func(x *torch.Tensor) *torch.Tensor { return f(rows.MatMul(x).MatMul(columns)) }, x)
		return gradient, nil
	}
}

// shrinking returns, for each image, the n×n matrix that resizes a line of n pixels
// linearly to ⌊scale·n⌋ and pads it back. place, in [0,1), shares out the padding.
func shrinking(n int, scale, place *torch.Tensor) *torch.Tensor {
	s := scale.Session()
	length := scale.Mul(n).To(torch.Int64).Maximum(1)
	before := place.Mul(length.Neg().Add(n + 1)).To(torch.Int64)
	position := s.Arange(n).Unsqueeze(1).Sub(before)
	source := position.Add(0.5).Mul(n).Div(length).Sub(0.5).Clamp(0, float64(n-1))
	weights := source.Sub(s.Arange(n)).Abs().Neg().Add(1).ReLU()
	return weights.Mul(position.Ge(0).And(position.Lt(length)))
}
