// Package attacks perturbs images so that a classifier gets them wrong. It
// knows nothing of models: a classifier is a function, and every size is in
// pixel units, on images in [0,1].
package attacks

import (
	"slices"

	"github.com/advgap/advgap/internal/logit"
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

// Result is what an attack made of a batch. The tensors after Images hold one
// value an image, and may be nil.
type Result struct {
	Images       *torch.Tensor
	LeastMargin  *torch.Tensor // the least margin met on the way to Images
	ZeroGradient *torch.Tensor // whether every gradient was zero, so that nothing guided the attack
	NaNGradient  *torch.Tensor // whether any gradient held NaN or an infinity
	Targets      *torch.Tensor // the classes that a targeted attack aimed at
	Residual     *torch.Tensor // lambda's relative distance from its fixed point, before clipping
	Stages       []Stage       // of a suite, in order
	Queries      *torch.Tensor // how many images a query attack had shown the model when it broke each, or 0
	Gradients    int           // that were taken, for all the images together; 0 if the attack does not count them
}

// A Stage is one member of an attack that runs several in turn.
type Stage struct {
	Name    string
	Removed *torch.Tensor // whether each image was first broken by this stage
}

// addStage counts members of the same name as one stage.
func (r *Result) addStage(name string, removed *torch.Tensor) {
	if i := slices.IndexFunc(r.Stages, func(s Stage) bool { return s.Name == name }); i >= 0 {
		r.Stages[i].Removed = r.Stages[i].Removed.Or(removed)
	} else {
		r.Stages = append(r.Stages, Stage{name, removed})
	}
}

// Logits returns f with finite logits for its outputs. Its first call finds out whether they are logits, or come from a softmax,
// a sigmoid or a tanh, which it then undoes. A class that is masked by −∞ gets −10⁹, and a single output z stands for 0 and z.
func Logits(f Classifier) Classifier {
	var link *logit.Link
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor {
			outputs := f(x)
			if link == nil {
				link = new(logit.FindLink(f, x, outputs))
			}
			return link.Logits(outputs)
		})
	}
}

// Ensemble returns the classifier whose logits are the mean of its members' [Logits].
func Ensemble(first Classifier, rest ...Classifier) Classifier {
	if len(rest) == 0 {
		return first
	}
	members := []Classifier{Logits(first)}
	for _, f := range rest {
		members = append(members, Logits(f))
	}
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor {
			sum := members[0](x)
			for _, f := range members[1:] {
				sum = sum.Add(f(x))
			}
			return sum.Div(len(members))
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
