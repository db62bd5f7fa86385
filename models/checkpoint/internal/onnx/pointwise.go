package onnx

import (
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

const add, sub, mul, div = "add.Tensor", "sub.Tensor", "mul.Tensor", "div.Tensor"

// each applies an operator to each element, under any view.
func (r *reader) each(op string, x *value, a args) *value {
	base, _ := x.parts()
	all := args{"self": base}
	maps.Copy(all, a)
	return x.over(r.apply(op, base.shape, all))
}

func unary(op string) translation { return func(n *node) *value { return n.each(op, n.in(0), nil) } }

// withAlpha is an activation with one setting, which libtorch has under a key.
func withAlpha(op, key string, usual float64) translation {
	return func(n *node) *value { return n.each(op, n.in(0), args{key: n.float("alpha", usual)}) }
}

func isNaN(n *node) *value {
	return n.applyAs(torch.Bool, "isnan", n.in(0).shape, args{"self": n.in(0)})
}

func selu(n *node) *value {
	return n.each("elu", n.in(0), args{"alpha": n.float("alpha", 1.6732632), "scale": n.float("gamma", 1.0507010)})
}

func gelu(n *node) *value {
	return n.each("gelu", n.in(0), args{"approximate": n.text("approximate", "none")})
}

func swish(n *node) *value {
	x := n.in(0)
	return n.binary(mul, x, n.each("sigmoid", n.scaled(x, n.float("alpha", 1)), nil))
}

func hardSigmoid(n *node) *value {
	x := n.in(0)
	line := n.binary(add, n.scaled(x, n.float("alpha", 0.2)), n.scalar(n.float("beta", 0.5), x))
	return n.each("hardtanh", line, args{"min_val": 0.0, "max_val": 1.0})
}

func softsign(n *node) *value {
	x := n.in(0)
	return n.binary(div, x, n.binary(add, n.each("abs", x, nil), n.scalar(1, x)))
}

func thresholdedRelu(n *node) *value {
	return n.each("threshold", n.in(0), args{"threshold": n.float("alpha", 1), "value": 0.0})
}

func prelu(n *node) *value {
	x := n.in(0)
	positive := n.each("relu", x, nil)
	return n.binary(add, positive, n.binary(mul, n.binary(sub, x, positive), n.in(1)))
}

func clip(n *node) *value {
	x, low, high := n.in(0), n.optional(1), n.optional(2)
	if !isReal(x.dtype) || low != nil && !low.isConstant() || high != nil && !high.isConstant() {
		if low != nil {
			x = n.binary("maximum", x, low)
		}
		if high != nil {
			x = n.binary("minimum", x, high)
		}
		return x
	}
	least, most := n.floatOrInput("min", 1, math.Inf(-1)), n.floatOrInput("max", 2, math.Inf(1))
	if least == 0 && most > 3.4e38 { // Early opsets have the largest float32 for no limit.
		return n.each("relu", x, nil)
	}
	return n.each("clamp", x, args{"min": least, "max": most})
}

// broadcast returns the shape that NumPy's rules make of several.
func broadcast(shapes ...[]int) (result []int) {
	for _, shape := range shapes {
		result = append(ones(max(len(shape)-len(result), 0)), result...)
		for i, length := range shape {
			own := &result[len(result)-len(shape)+i]
			require(length == 1 || *own == 1 || length == *own, "the shapes %v do not broadcast", shapes)
			if *own == 1 {
				*own = length
			}
		}
	}
	return result
}

// binary applies an operator to two values of one type.
func (r *reader) binary(op string, x, y *value) *value {
	a := args{}
	if op == div && !isReal(x.dtype) {
		op, a["rounding_mode"] = "div.Tensor_mode", "trunc"
	}
	return r.combine(x.dtype, op, x, y, a)
}

func (r *reader) combine(dtype torch.DType, op string, x, y *value, a args) *value {
	require(x.dtype == y.dtype, "it combines %v with %v", x.dtype, y.dtype)
	shape := broadcast(x.shape, y.shape)
	if (op == add || op == mul) && x.isConstant() {
		x, y = y, x
	}
	if along := r.alongBase(x, y); along != nil && slices.Equal(shape, x.shape) {
		base, _ := x.parts()
		a["self"], a["other"] = base, along
		return x.over(r.applyAs(dtype, op, base.shape, a))
	}
	bases, order := r.aligned(len(shape), []*value{x, y})
	a["self"], a["other"] = bases[0], bases[1]
	return permuted(r.applyAs(dtype, op, number.At(shape, inverse(order)), a), order)
}

// alongBase returns a constant as it applies to the base of x, if it varies along at most one of that base's axes.
func (r *reader) alongBase(x, c *value) *value {
	if !c.isConstant() || c.rank() > x.rank() || c.size() == 0 {
		return nil
	}
	if c.size() == 1 || c.size() <= maxUniform && isReal(c.dtype) && isUniform(elements[float64](r, c)) {
		return r.sliced(c.reshaped(c.size()), 0, 0, 1, 1).reshaped()
	}
	base, _ := x.parts()
	if axis := slices.Index(c.withRank(x.rank()).shape, c.size()); axis >= 0 && x.baseAxis(axis) >= 0 {
		return c.reshaped(with(ones(base.rank()), x.baseAxis(axis), c.size())...)
	}
	return nil
}

// maxUniform limits the constants that are searched for one repeated number, such as the mean image of MATLAB's files.
const maxUniform = 1 << 12

func isUniform(values []float64) bool { return slices.Min(values) == slices.Max(values) }

func (r *reader) scaled(x *value, factor float64) *value {
	if factor == 1 {
		return x
	}
	return r.binary(mul, x, r.scalar(factor, x))
}

func binaryNode(op string) translation {
	return func(n *node) *value { return n.binary(op, n.in(0), n.in(1)) }
}

func comparison(op string) translation {
	return func(n *node) *value { return n.combine(torch.Bool, op, n.in(0), n.in(1), args{}) }
}

func variadic(op string) translation {
	return func(n *node) *value {
		all := n.allInputs()
		result := all[0]
		for _, x := range all[1:] {
			result = n.binary(op, result, x)
		}
		return result
	}
}

func mean(n *node) *value { return n.scaled(variadic(add)(n), 1/float64(len(n.inputs))) }

func mod(n *node) *value {
	if n.flag("fmod", false) {
		return n.binary("fmod.Tensor", n.in(0), n.in(1))
	}
	return n.binary("remainder.Tensor", n.in(0), n.in(1))
}

func pow(n *node) *value {
	x, exponent := n.in(0), n.in(1)
	if isReal(x.dtype) && exponent.isConstant() && exponent.size() == 1 && exponent.rank() <= x.rank() {
		return n.each("pow.Tensor_Scalar", x, args{"exponent": item[float64](n.reader, exponent)})
	}
	n.supports(isReal(x.dtype) || !isReal(exponent.dtype), "a real power of integers")
	a := args{"self": x, "exponent": n.cast(exponent, x.dtype)}
	return n.apply("pow.Tensor_Tensor", broadcast(x.shape, exponent.shape), a)
}

func where(n *node) *value {
	condition, x, y := n.in(0), n.in(1), n.in(2)
	require(x.dtype == y.dtype, "it combines %v with %v", x.dtype, y.dtype)
	a := args{"condition": condition, "self": x, "other": y}
	return n.apply("where.self", broadcast(condition.shape, x.shape, y.shape), a)
}
