package certify

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

func unstable(in interval) *torch.Tensor { return in.low.Lt(0).And(in.high.Gt(0)) }
func varies(in interval) *torch.Tensor   { return in.low.Ne(in.high) }

// relaxReLU bounds an unstable ReLU on [l, u] above by its chord, and below by x if u > −l, and otherwise by 0.
func relaxReLU(_ network, _ *graph.Node, in interval) relaxation {
	below := in.high.Gt(in.low.Neg()).To(in.low.DType())
	above := torch.Where(unstable(in), in.high.Div(in.high.Sub(in.low)), below)
	steeper, intercept := above.Sub(below), above.Mul(in.low.Neg().ReLU())
	return func(f form) ([]form, *torch.Tensor) {
		negative := f.negative()
		a := f.a.Session().Call("addcmul_", f.a.Mul(f.of(below)), negative.a, f.of(steeper))[0]
		return []form{f.with(a)}, negative.dot(f.of(intercept))
	}
}

// A leaky ReLU is s·x + (1 − s)·relu(x).
func relaxLeaky(net network, n *graph.Node, in interval) relaxation {
	leak, relu := n.Op.(graph.Activation).Leak(), relaxReLU(net, n, in)
	return func(f form) ([]form, *torch.Tensor) {
		inputs, constant := relu(f.with(f.a.Mul(1 - leak)))
		return []form{f.with(inputs[0].a.AddScaled(f.a, leak))}, constant
	}
}

// With a negative slope, a leaky ReLU is least at the point nearest to 0.
func leakyInterval(net network, n *graph.Node, in []interval) interval {
	v := monotone(net, n, in)
	if n.Op.(graph.Activation).Leak() < 0 {
		v.low, v.high = torch.Where(unstable(in[0]), 0, v.low.Minimum(v.high)), v.low.Maximum(v.high)
	}
	return v
}

// MaxMin is a + relu(b − a) and b − relu(b − a).
func relaxMaxMin(net network, n *graph.Node, in interval) relaxation {
	half := n.Shape[0] / 2
	a := func(x *torch.Tensor) *torch.Tensor { return x.Slice(1, 0, half) }
	b := func(x *torch.Tensor) *torch.Tensor { return x.Slice(1, half, 2*half) }
	relu := relaxReLU(net, n, interval{low: b(in.low).Sub(a(in.high)), high: b(in.high).Sub(a(in.low))})
	return func(f form) ([]form, *torch.Tensor) {
		gap, constant := relu(f.with(a(f.a).Sub(b(f.a))))
		return []form{f.with(torch.Cat(1, a(f.a).Sub(gap[0].a), b(f.a).Add(gap[0].a)))}, constant
	}
}

func sigmoid(x *torch.Tensor) *torch.Tensor { return x.Session().Call("sigmoid", x)[0] }

// belowSigmoid returns a line under the sigmoid on [low, high]: the tangent nearest to the middle that stays under it
// up to high, or the chord if that tangent touches before low.
func belowSigmoid(low, high *torch.Tensor) (slope, intercept *torch.Tensor) {
	s, top := low.Session(), sigmoid(high)
	slopeAt := func(z *torch.Tensor) *torch.Tensor { return sigmoid(z).Mul(sigmoid(z.Neg())) }
	// The tangent at −|high| always stays under. Bisection moves towards 0 only where that still holds.
	last, step := high.Abs().Neg(), high.ReLU()
	for range 16 {
		s.Do(func() {
			step.Set(step.Div(2))
			z := last.Add(step)
			last.Set(torch.Where(sigmoid(z).Add(slopeAt(z).Mul(high.Sub(z))).Le(top), z, last))
		})
	}
	// Between the point that bisection reached and the true one, only its tangent is sure to stay under.
	const narrow = 1e-9
	at, width := last.Minimum(low.Add(high).Div(2)), high.Sub(low)
	chord := top.Sub(sigmoid(low)).Div(width)
	takesChord := width.Gt(narrow).And(last.Add(step).Lt(low))
	at = torch.Where(takesChord.Or(width.Le(narrow)), low, at)
	slope = torch.Where(width.Le(narrow), 0, torch.Where(takesChord, chord, slopeAt(at)))
	return slope, sigmoid(at).Sub(slope.Mul(at))
}

// relaxSigmoid takes its line above from the one below, as σ(x) = 1 − σ(−x).
func relaxSigmoid(_ network, _ *graph.Node, in interval) relaxation {
	below, under := belowSigmoid(in.low, in.high)
	above, mirrored := belowSigmoid(in.high.Neg(), in.low.Neg())
	steeper, higher := above.Sub(below), mirrored.Add(under).Neg().Add(1)
	return func(f form) ([]form, *torch.Tensor) {
		negative := f.negative()
		a := f.a.Mul(f.of(below)).Add(negative.a.Mul(f.of(steeper)))
		return []form{f.with(a)}, f.dot(f.of(under)).Add(negative.dot(f.of(higher)))
	}
}

// tanh(x) is 2σ(2x) − 1.
func relaxTanh(net network, n *graph.Node, in interval) relaxation {
	logistic := relaxSigmoid(net, n, interval{low: in.low.Mul(2), high: in.high.Mul(2)})
	return func(f form) ([]form, *torch.Tensor) {
		inputs, constant := logistic(f.with(f.a.Mul(2)))
		return []form{f.with(inputs[0].a.Mul(2))}, constant.Sub(f.a.Sum(1, 2, 3))
	}
}

// relaxMaxPool bounds a window's largest value below by its input of highest lower bound. Above, it is at most
// t + relu(x − t), where x is the input of highest upper bound and no other passes t. That ReLU lies below its chord.
func relaxMaxPool(_ network, n *graph.Node, in interval) relaxation {
	p, s := n.Op.(graph.MaxPool), in.low.Session()
	stride := cmp.Or(p.Stride, p.Kernel)
	windows := func(x *torch.Tensor) *torch.Tensor { // images × channels × place in the window × height × width
		x = s.Call("constant_pad_nd", x, []int{p.Padding, p.Kernel, p.Padding, p.Kernel}, math.Inf(-1))[0]
		x = s.Call("unfold", s.Call("unfold", x, 2, p.Kernel, stride)[0], 3, p.Kernel, stride)[0]
		return x.Slice(2, 0, n.Shape[1]).Slice(3, 0, n.Shape[2]).Flatten(4).Permute(0, 1, 4, 2, 3)
	}
	highest := func(x *torch.Tensor) *torch.Tensor {
		return x.ArgMax(2).Unsqueeze(2).Eq(s.Arange(p.Kernel*p.Kernel).Reshape(-1, 1, 1))
	}
	low, high := windows(in.low), windows(in.high)
	below, above := highest(low), highest(high)
	l, u := torch.Where(above, low, 0).Sum(2), high.Max(2)
	t := torch.Where(above, math.Inf(-1), high).Max(2).Maximum(l)
	slope := torch.Where(u.Gt(l), u.Sub(t).Div(u.Sub(l)), 1)
	intercept := t.Sub(slope.Mul(l))
	return func(f form) ([]form, *torch.Tensor) {
		negative := f.negative()
		to := func(chosen, a *torch.Tensor) *torch.Tensor {
			return a.Unsqueeze(2).Mul(f.window(chosen).IndexSelect(0, f.images))
		}
		columns := to(below, f.a.ReLU()).Add(to(above, negative.a.Mul(f.of(slope))))
		return []form{f.spread(columns, p.Kernel, stride, p.Padding, n.Inputs[0].Shape)}, negative.dot(f.of(intercept))
	}
}
