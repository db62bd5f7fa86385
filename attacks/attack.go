// Package attacks perturbs images so that a classifier gets them wrong. It
// knows nothing of models: a classifier is a function, and every size is in
// pixel units, on images in [0,1].
package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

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

// Result is what an attack made of a batch. All but Images hold one value an
// image, and may be nil.
type Result struct {
	Images       *torch.Tensor
	LeastMargin  *torch.Tensor // the least margin met on the way to Images
	ZeroGradient *torch.Tensor // whether every gradient was zero, so that nothing guided the attack
}

// Margin returns each image's logit for its label less its largest other logit.
func Margin(logits, y *torch.Tensor) *torch.Tensor {
	s := logits.Session()
	return s.Compute(func() *torch.Tensor {
		label := y.Unsqueeze(1)
		others := torch.Where(s.Arange(logits.Shape()[1]).Eq(label), math.Inf(-1), logits)
		return logits.Gather(1, label).Flatten(0).Sub(others.Max(1))
	})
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
