package program

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/torch"
)

// libtorch's dropout takes no generator. So each random operator is computed here, from uniform
// noise that is the session's. [Program.Verify] puts fixed noise in its place.

// A noise gives values in [0,1). images is nil unless the first dimension was taken for their batch.
type noise func(s *torch.Session, images *torch.Tensor, shape []int) *torch.Tensor

func freshNoise(s *torch.Session, _ *torch.Tensor, shape []int) *torch.Tensor {
	return s.Rand(shape...)
}

// A draw is one call of a random operator.
type draw struct {
	Step
	args    map[string]any
	shape   []int // of its result, for this batch
	uniform func(shape []int) *torch.Tensor
}

var distributions = map[string]func(draw) *torch.Tensor{
	"rand": draw.rand, "rand_like": draw.rand, "uniform": draw.rand,
	"randn": draw.normal, "randn_like": draw.normal, "normal": draw.normal, "normal_functional": draw.normal,
	"randint": draw.randint, "randint_like": draw.randint, "randperm": draw.randperm,
	"bernoulli": draw.bernoulli, "exponential": draw.exponential, "multinomial": draw.multinomial,
	"dropout": draw.dropout, "native_dropout": draw.dropout, "feature_dropout": draw.dropout,
	"alpha_dropout": draw.alphaDropout, "feature_alpha_dropout": draw.alphaDropout,
	"rrelu": draw.rrelu, "scaled_dot_product_attention": draw.attention,
}

// IsRandom reports whether a step draws random numbers at inference.
func (s Step) IsRandom() bool {
	switch name := s.Name(); {
	case distributions[name] == nil:
		return false
	case strings.HasSuffix(name, "dropout"):
		return s.flag("train", true) && s.Number("p", 0) != 0
	case name == "rrelu":
		return s.flag("training", false)
	case name == "scaled_dot_product_attention":
		return s.Number("dropout_p", 0) != 0
	}
	return true
}

// ReadsOnlyShape reports whether a step takes no values from its argument self.
func (s Step) ReadsOnlyShape() bool {
	name := s.Name()
	return strings.HasSuffix(name, "_like") || strings.HasPrefix(name, "new_") || name == "bernoulli" && s.Op != name ||
		slices.Contains([]string{"uniform", "normal", "normal_functional", "exponential"}, name)
}

// draw runs a random step. If it draws for each image, the images are its last input.
func (c *call) draw(args map[string]any, change batchChange, in []*torch.Tensor) *torch.Tensor {
	var images *torch.Tensor
	d := draw{c.Step, args, nil, func(shape []int) *torch.Tensor { return c.noise(in[0].Session(), images, shape) }}
	if c.eachImage {
		images = in[len(in)-1]
		d.shape = slices.Concat([]int{images.Len()}, c.Shape[1:])
		for key, arg := range args { // As in [batchChange.spread], a constant is taken to repeat for each image.
			if t, _ := arg.(*torch.Tensor); t != nil && images.Len() != c.batch && len(t.Shape()) == len(c.Shape) {
				args[key] = t.Slice(0, 0, 1)
			}
		}
	} else {
		d.shape = change.expanded(c.Shape)
	}
	dtype := c.Type.dtype()
	if c.Type == Float32 && in[0].DType() == torch.Float64 && (c.operands == nil || c.operands[0].kind == Float32) {
		dtype = torch.Float64 // The whole pass is in float64.
	}
	return distributions[c.Name()](d).To(dtype)
}

func (d draw) tensor(key string) *torch.Tensor {
	t, _ := d.args[key].(*torch.Tensor)
	return t
}

// parameter is a distribution's number or tensor. As in PyTorch, it gets no gradient.
func (d draw) parameter(key string, usual float64) any {
	if t := d.tensor(key); t != nil {
		return t.Detach()
	}
	return d.Number(key, usual)
}

func apply(op string, x *torch.Tensor, args ...any) *torch.Tensor {
	return x.Session().Call(op, append([]any{x}, args...)...)[0]
}

// inside is uniform noise without 0, where quantiles are infinite. float32's noise has steps of 2⁻²⁴.
func (d draw) inside(shape []int) *torch.Tensor { return apply("clamp_min", d.uniform(shape), 0x1p-25) }

func (d draw) rand() *torch.Tensor {
	from := d.Number("from", 0)
	return d.uniform(d.shape).Mul(d.Number("to", 1) - from).Add(from)
}

func (d draw) normal() *torch.Tensor {
	standard := apply("erfinv", d.inside(d.shape).Mul(2.0).Sub(1.0)).Mul(math.Sqrt2)
	return apply("add.Tensor", apply("mul.Tensor", standard, d.parameter("std", 1)), d.parameter("mean", 0))
}

// randint joins two draws of 24 bits, so that a wide range has no gaps.
func (d draw) randint() *torch.Tensor {
	low := d.Number("low", 0)
	u := d.uniform(d.shape).To(torch.Float64).Add(d.uniform(d.shape).To(torch.Float64).Mul(0x1p-24))
	count := apply("sub.Tensor", apply("add.Tensor", u.ZerosLike(), d.parameter("high", 1)), low)
	return apply("floor", apply("frac", u).Mul(count)).Add(low)
}

// randperm is reversed, so that constant noise moves its elements too.
func (d draw) randperm() *torch.Tensor {
	u := d.uniform(d.shape)
	return apply("flip", u.Session().CallNamed("argsort.stable", map[string]any{"self": u, "stable": true})[0], []int{0})
}

func (d draw) bernoulli() *torch.Tensor {
	p := d.parameter("self", 0)
	if d.ReadsOnlyShape() {
		p = d.parameter("p", 0.5)
	}
	return apply("lt.Tensor", d.uniform(d.shape), p)
}

func (d draw) exponential() *torch.Tensor {
	return apply("log", d.inside(d.shape)).Div(-d.Number("lambd", 1))
}

// multinomial takes the largest weights over exponential noise, as PyTorch does.
func (d draw) multinomial() *torch.Tensor {
	weights, last := d.tensor("self").Detach(), len(d.shape)-1
	classes := weights.Shape()[last:]
	if d.flag("replacement", false) {
		times := apply("log", d.inside(slices.Concat(d.shape, classes))).Neg()
		return apply("argmax", weights.Unsqueeze(last).Div(times), -1)
	}
	times := apply("log", d.inside(slices.Concat(d.shape[:last], classes))).Neg()
	return weights.Session().Call("topk", weights.Div(times), d.shape[last])[1]
}

// kept is 1 where dropout keeps a value, or a whole channel, and else 0.
func (d draw) kept(shape []int, p float64) *torch.Tensor {
	if strings.HasPrefix(d.Op, "feature_") && len(shape) > 2 {
		shape = slices.Concat(shape[:2], slices.Repeat([]int{1}, len(shape)-2))
	}
	return apply("lt.Scalar", d.uniform(shape), 1-p).To(d.Type.dtype())
}

func (d draw) drop(x *torch.Tensor, shape []int, p float64) *torch.Tensor {
	return x.Mul(d.kept(shape, p).Div(cmp.Or(1-p, 1)))
}

func (d draw) dropout() *torch.Tensor { return d.drop(d.tensor("input"), d.shape, d.Number("p", 0)) }

// alphaDropout sets values to SELU's lower limit, and then restores a mean of 0 and a variance of 1.
func (d draw) alphaDropout() *torch.Tensor {
	const alpha = 1.7580993408473766
	p := d.Number("p", 0)
	kept, scale := d.kept(d.shape, p), 1/math.Sqrt((alpha*alpha*p+1)*cmp.Or(1-p, 1))
	return d.tensor("input").Mul(kept).Add(kept.Sub(1 - p).Mul(alpha)).Mul(scale)
}

func (d draw) rrelu() *torch.Tensor {
	x, lower := d.tensor("self"), d.Number("lower", 1.0/8)
	slope := d.uniform(d.shape).Mul(d.Number("upper", 1.0/3) - lower).Add(lower)
	return apply("where.self", apply("gt.Scalar", x, 0), x, x.Mul(slope))
}

// attention finds its weights by attending to an identity matrix.
func (d draw) attention() *torch.Tensor {
	values := d.tensor("value")
	s, shape := values.Session(), values.Shape()
	keys := shape[len(shape)-2]
	identity := s.Call("eye", keys, values.DType(), nil, s.Device())[0]
	d.args["value"], d.args["dropout_p"] = identity.Expand(append(slices.Clone(shape[:len(shape)-1]), keys)...), 0.0
	weights := s.CallNamed(d.Op, d.args)[0]
	dropped := d.drop(weights, append(slices.Clone(d.shape[:len(d.shape)-1]), keys), d.Number("dropout_p", 0))
	return apply("matmul", dropped, values)
}
