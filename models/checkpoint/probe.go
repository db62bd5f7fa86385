package checkpoint

import (
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// trying calls f with some images for a model that is only a function, in a scope of its own.
func (o Options) trying(s *torch.Session, f func(x *torch.Tensor) error) error {
	const fewest = 3 // A trace may have fixed the batch size, which is often 1 or 2.
	in := o.Input
	return s.Scope(func() error {
		x := s.Call("frac", s.Arange(fewest*in.Size()).Mul(math.Phi))[0].Reshape(fewest, in.Channels, in.Height,
			in.Width)
		if o.Sample == nil {
			return f(x)
		}
		return o.Sample.Each(s, o.Sample.Len(), func(sample, _ *torch.Tensor) error {
			return f(torch.Cat(0, sample, x).Slice(0, 0, max(sample.Len(), fewest)))
		})
	})
}

// A seeded function restarts its random numbers at each call, unless the seed is nil.
type seeded func(x *torch.Tensor, seed *int) *torch.Tensor

// probe makes a function the model, and finds its number of outputs and whether it is random. It refuses one that is no
// classifier.
func (o *Opened) probe(x *torch.Tensor, f seeded, draws bool) error {
	tries := 8 // A model may choose among a few networks, and twice the same.
	if draws {
		tries = 100 // It is seen to draw random numbers, and they may matter only now and then.
	}
	first := f(x, new(0))
	for seed := 1; seed < tries && !o.Random; seed++ {
		o.Random = differ(first, f(x, &seed), 1e-3)
	}
	otherBatch := torch.Cat(0, x.Slice(0, 0, 1), x.Slice(0, 1, x.Len()).Div(4))
	repeats := !o.Random || !differ(first, f(x, new(0)), 1e-3) // No seed reaches a generator of its own.
	if repeats && o.Access > Labels && differ(first.Select(0, 0), f(otherBatch, new(0)).Select(0, 0), 0.01) {
		return fault.Newf("an image's logits depend on the rest of its batch, so it is no fixed classifier; " +
			"if it was made in training mode, call model.eval() first")
	}
	o.Outputs, o.function = first.Shape()[1], func(x *torch.Tensor) *torch.Tensor { return f(x, nil) }
	if o.Random { // So the command's seed decides its draws.
		o.function = func(x *torch.Tensor) *torch.Tensor { return f(x, new(x.Session().DrawSeed())) }
	}
	if o.Outputs == 1 { // A single output stands for two classes.
		o.Outputs, o.function = 2, attacks.Logits(o.function)
	}
	return nil
}

// differ reports whether two sets of logits differ by more than a share of the largest that is finite.
func differ(a, b *torch.Tensor, share float64) bool {
	finite := func(logits *torch.Tensor) *torch.Tensor { return torch.Where(logits.IsFinite(), logits, 0.0) }
	return finite(a).Sub(finite(b)).Abs().Max().Item() > share*finite(a).Abs().Max().Item()
}
