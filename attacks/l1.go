package attacks

import "github.com/advgap/advgap/torch"

// l1 follows Croce and Hein's "Mind the Box". Its steps are so sparse that clipping them
// afterwards would waste much of the budget, so both step and projection keep within [0,1].
type l1 struct{}

func (l1) order() float64 { return 1 }

// A plain sum is added up in pairs, and so rounds less.
func (l1) of(rows *torch.Tensor) *torch.Tensor { return rows.Abs().Sum(1) }

func (l1) direction(gradient *torch.Tensor) *torch.Tensor {
	largest := gradient.Sign().Mul(gradient.Abs().Eq(perImage(Linf.Of(gradient))))
	return divide(largest, L1.Of(largest))
}

// ascend moves the pixels of largest gradient as far as [0,1] allows, until the size is spent. No step of that size gains more to first order.
func (l1) ascend(x, gradient *torch.Tensor, size float64) *torch.Tensor {
	sign, steepness := gradient.Sign(), gradient.Abs()
	room := sign.ReLU().Sub(x).Abs()
	return x.Add(sign.Mul(fitMoves(size, Linf.Of(steepness), func(threshold *torch.Tensor) *torch.Tensor {
		return room.Mul(steepness.Gt(threshold))
	})))
}

// shrink gives the nearest point of the ball within [0,1]: every move is cut by one amount, and then to its room.
func (l1) shrink(delta, clean *torch.Tensor, eps float64) *torch.Tensor {
	sign, wanted := delta.Sign(), delta.Abs()
	room := sign.ReLU().Sub(clean).Abs()
	return sign.Mul(fitMoves(eps, Linf.Of(wanted), func(cut *torch.Tensor) *torch.Tensor {
		return wanted.Sub(cut).ReLU().Minimum(room)
	}))
}

// noise takes n + 1 exponential draws over their sum, which are uniform on a simplex, and drops the last.
func (l1) noise(like *torch.Tensor) *torch.Tensor {
	s := like.Session()
	exponential := func(shape ...int) *torch.Tensor { return s.Rand(shape...).Neg().Add(1).Log().Neg() }
	moves := exponential(like.Shape()...).Mul(s.RandInt(2, like.Shape()...).Mul(2).Sub(1))
	return divide(moves, L1.Of(moves).Add(exponential(like.Len())))
}

// fitMoves returns each image's moves at the threshold where they sum to the budget, or at 0 if those fall short of it.
// The moves must not rise with the threshold, and be none at highest. Bisection narrows it to a float32's
// precision, and a mixture of the two ends then spends the budget exactly, so that tied pixels share alike.
func fitMoves(budget float64, highest *torch.Tensor, moves func(threshold *torch.Tensor) *torch.Tensor) *torch.Tensor {
	const halvings = 24
	s, low, high := highest.Session(), highest.ZerosLike(), highest.Ref()
	for range halvings {
		s.Do(func() {
			middle := low.Add(high).Div(2)
			over := moves(perImage(middle)).Sum(1, 2, 3).Gt(budget)
			low.Set(torch.Where(over, middle, low))
			high.Set(torch.Where(over, high, middle))
		})
	}
	safe := moves(perImage(high))
	extra := moves(perImage(low)).Sub(safe)
	share := L1.Of(safe).Neg().Add(budget).Div(L1.Of(extra).Maximum(1e-30)).Clamp(0, 1)
	return safe.Add(extra.Mul(perImage(share)))
}
