package certify

import "github.com/advgap/advgap/torch"

// A form is some rows, each a linear function of one node's values for one image. It holds only the
// window of the node outside which all rows are zero, which is what makes convolutions cheap.
type form struct {
	a         *torch.Tensor // rows × channels × height × width; nil if the window is empty
	top, left int           // where the window lies
	images    *torch.Tensor // each row's
}

func (f form) bottom() int { return f.top + f.a.Shape()[2] }
func (f form) right() int  { return f.left + f.a.Shape()[3] }

// with returns other coefficients in the same window.
func (f form) with(a *torch.Tensor) form {
	f.a = a
	return f
}

// negative keeps the coefficients that are below zero, which take an upper bound.
func (f form) negative() form { return f.with(f.a.Session().Call("clamp_max", f.a, 0)[0]) }

// window takes the form's window from the last two dimensions of x.
func (f form) window(x *torch.Tensor) *torch.Tensor {
	return x.Slice(-2, f.top, f.bottom()).Slice(-1, f.left, f.right())
}

// of takes each row's window from values that are given for each image. Like a form, they have their channels last in memory.
func (f form) of(x *torch.Tensor) *torch.Tensor {
	return f.window(planar(x)).Permute(0, 2, 3, 1).Contiguous().IndexSelect(0, f.images).Permute(0, 3, 1, 2)
}

// dot is each row's product with x, which broadcasts to the form's shape.
func (f form) dot(x *torch.Tensor) *torch.Tensor { return f.a.Mul(x).Sum(1, 2, 3) }

// dotChannels is [form.dot] with a value for each channel, or nil if there are none.
func (f form) dotChannels(x *torch.Tensor) *torch.Tensor {
	if x == nil {
		return nil
	}
	return f.a.Sum(2, 3).MatMul(x)
}

// least is each row's least value over the input set.
func (f form) least(input interval) *torch.Tensor {
	least := f.dot(f.of(input.low)).Add(f.negative().dot(f.of(input.high.Sub(input.low))))
	if input.centre == nil {
		return least
	}
	reach := f.a.Mul(f.window(input.scale.Slice(0, 0, 1))).Norm(2, 1, 2, 3)
	return least.Maximum(f.dot(f.of(input.centre)).Sub(reach))
}

// plus adds two forms over the same node.
func (f form) plus(g form) form {
	if f.a == nil {
		return g
	} else if g.a == nil {
		return f
	}
	top, left, bottom, right := min(f.top, g.top), min(f.left, g.left), max(f.bottom(), g.bottom()), max(f.right(), g.right())
	widen := func(f form) *torch.Tensor {
		if pad := [4]int{f.left - left, right - f.right(), f.top - top, bottom - f.bottom()}; pad != [4]int{} {
			return f.a.Pad(pad[:]...)
		}
		return f.a
	}
	return form{widen(f).Add(widen(g)), top, left, f.images}
}

// A sliding is how an operator's window moves over its input.
type sliding struct {
	reach, stride, padTop, padLeft int
	in                             []int
}

// before returns the form over a sliding operator's input. Its coefficients are a part of the adjoint that
// ignores padding, and adjoint returns that part: what falls on the padding is cut off.
func (f form) before(s sliding, adjoint func(top, left, height, width int) *torch.Tensor) form {
	top, left := f.top*s.stride-s.padTop, f.left*s.stride-s.padLeft
	bottom, right := min((f.bottom()-1)*s.stride-s.padTop+s.reach, s.in[1]), min((f.right()-1)*s.stride-s.padLeft+s.reach, s.in[2])
	g := form{top: max(top, 0), left: max(left, 0), images: f.images}
	if g.top < bottom && g.left < right {
		g.a = adjoint(g.top-top, g.left-left, bottom-g.top, right-g.left)
	}
	return g
}

// spread is the adjoint of taking a pool's windows. columns has a coefficient for each row, channel, place
// in the pool's window, and place in f's window.
func (f form) spread(columns *torch.Tensor, kernel, stride, padding int, in []int) form {
	return f.before(sliding{kernel, stride, padding, padding, in}, func(top, left, height, width int) *torch.Tensor {
		shape := columns.Shape()
		size := []int{(shape[3]-1)*stride + kernel, (shape[4]-1)*stride + kernel}
		a := columns.Session().Call("col2im", columns.Reshape(shape[0], -1, shape[3]*shape[4]), size, pair(kernel), pair(1), pair(0), pair(stride))[0]
		return a.Slice(2, top, top+height).Slice(3, left, left+width)
	})
}

func pair(n int) []int { return []int{n, n} }
