// Package attacks perturbs images so that a classifier gets them wrong. It
// knows nothing of models: a classifier is a function, and every size is in
// pixel units, on images in [0,1].
package attacks

import "github.com/advgap/advgap/torch"

// A Classifier maps N×C×H×W images in [0,1] to N×K logits, each image on its own.
type Classifier = func(x *torch.Tensor) *torch.Tensor

// An Attack perturbs a batch x with labels y. It takes its random numbers from
// their session, and changes neither.
type Attack interface {
	Perturb(f Classifier, x, y *torch.Tensor) Result
}

// A Bounded attack keeps each image within a ball around the clean one.
type Bounded interface {
	Attack
	Budget() Ball
}

// Result is what an attack made of a batch. The tensors after Images hold one
// value an image, and may be nil.
type Result struct {
	Images       *torch.Tensor
	LeastMargin  *torch.Tensor // the least margin met on the way to Images
	ZeroGradient *torch.Tensor // whether every gradient was zero, so that nothing guided the attack
	NaNGradient  *torch.Tensor // whether any gradient held NaN or an infinity
	Targets      *torch.Tensor // the classes that a targeted attack aimed at
	Residual     *torch.Tensor // lambda's relative distance from its fixed point, before clipping
	Stages       []Stage       // of auto, in order
}

// A Stage is one member of an attack that runs several in turn.
type Stage struct {
	Name    string
	Removed *torch.Tensor // whether each image stood before this stage, and fell to it
}

// Ensemble returns the classifier whose logits are the mean of its members'.
func Ensemble(first Classifier, rest ...Classifier) Classifier {
	if len(rest) == 0 {
		return first
	}
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor {
			sum := first(x)
			for _, f := range rest {
				sum = sum.Add(f(x))
			}
			return sum.Div(1 + len(rest))
		})
	}
}

// Gradient returns the gradient of each image's loss by that image, and the
// logits. The losses are summed, since a mean would shrink small gradients.
func Gradient(f Classifier, x *torch.Tensor, loss func(logits *torch.Tensor) *torch.Tensor) (gradient, logits *torch.Tensor) {
	s := x.Session()
	logits = s.Slot()
	gradient = s.Compute(func() *torch.Tensor {
		x := x.Variable()
		z := f(x)
		logits.Set(z.Detach())
		return torch.Grad(loss(z).Sum(), x)[0].Contiguous()
	})
	return gradient, logits
}
