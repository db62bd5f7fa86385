package eval

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/torch"
)

// jumping counts the images whose margin jumps on the way to the edge of their ball. It narrows the way down to
// the piece that the gradient explains least. What a kink leaves unexplained shrinks with that piece, and a jump does
// not.
func (c Checker) jumping(s *torch.Session, images *data.Images, ball attacks.Ball) (n int, _ error) {
	const rounds = 3
	const share = 0.01 // of the margin and of its whole change, below which a jump may be a rounding error
	f := attacks.Logits(c.Model)
	err := s.Scope(func() error {
		return images.Each(s, cmp.Or(c.BatchSize, DefaultBatchSize), func(x, y *torch.Tensor) error {
			margin := func(z *torch.Tensor) *torch.Tensor { return attacks.Margin(z, y) }
			gradient, logits := attacks.Gradient(f, x, margin)
			flat := perImage(attacks.Linf.Of(gradient).Gt(0).Not())
			downhill := ball.Norm.Direction(torch.Where(flat, s.Randn(x.Shape()...), gradient.Neg()))
			way := piece{from: x, move: ball.Project(x.AddScaled(downhill, ball.Eps), x).Sub(x)}
			way, change := way.narrow(f, margin)
			for range rounds - 1 {
				way, _ = way.narrow(f, margin)
			}
			n += count(way.unexplained.Gt(change.Add(margin(logits).Abs()).Mul(share)))
			return nil
		})
	})
	return n, err
}

func perImage(v *torch.Tensor) *torch.Tensor { return v.Reshape(-1, 1, 1, 1) }

// A piece is a line for each image. unexplained is how far the margin's change along it lies outside the slopes at its
// ends.
type piece struct{ from, move, unexplained *torch.Tensor }

// narrow cuts each line into eight, and returns the part with the most unexplained change, and the sum of the parts'
// changes.
func (p piece) narrow(f attacks.Classifier, margin func(*torch.Tensor) *torch.Tensor) (worst piece, total *torch.Tensor) {
	const parts = 8
	s, step := p.from.Session(), p.move.Div(parts)
	at := func(i int) (x, value, slope *torch.Tensor) {
		x = p.from.AddScaled(step, float64(i)).Clamp(0, 1)
		gradient, logits := attacks.Gradient(f, x, margin)
		return x, margin(logits), gradient.Mul(step).Sum(1, 2, 3)
	}
	x, value, slope := at(0)
	worst, total = piece{x.Ref(), step, value.ZerosLike()}, value.ZerosLike()
	for i := range parts {
		s.Do(func() {
			nextX, nextValue, nextSlope := at(i + 1)
			change := nextValue.Sub(value)
			unexplained := change.Sub(slope.Maximum(nextSlope)).Maximum(slope.Minimum(nextSlope).Sub(change))
			worst.from.Set(torch.Where(perImage(unexplained.Gt(worst.unexplained)), x, worst.from))
			worst.unexplained.Set(worst.unexplained.Maximum(unexplained))
			total.Set(total.Add(change.Abs()))
			x.Set(nextX)
			value.Set(nextValue)
			slope.Set(nextSlope)
		})
	}
	return worst, total
}
