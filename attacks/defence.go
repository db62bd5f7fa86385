package attacks

import (
	"cmp"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// DefaultEOT is the number of draws of a random model that each gradient is averaged over, as in AutoAttack.
const DefaultEOT = 20

// A Defence is what an attack must know of a classifier besides its outputs. The zero value is an ordinary network.
type Defence struct {
	// Draws is 0 unless the classifier is random. Each loss and gradient is then a mean over so many calls
	// (Athalye et al., "Obfuscated Gradients Give a False Sense of Security").
	Draws int

	NoGradients bool
	NoScores    bool // Its logits only mark its label.

	// Substitute, if set, gives the gradients in the classifier's place.
	Substitute Classifier
	// StraightThrough, if set, is the classifier with gradients passed straight through its steps that have none
	// (BPDA).
	StraightThrough Classifier

	// Prove, if set, spares auto the images that no attack can break.
	Prove Prover
}

// Draws is [Defence.Draws] for a random classifier.
func (c Settings) Draws() int { return cmp.Or(c.EOT, DefaultEOT) }

// HasGradients reports whether the classifier or a substitute gives gradients.
func (d Defence) HasGradients() bool { return !d.NoGradients || d.Substitute != nil }

// Differentiable returns f with the substitute's gradients, if there is one. Its predictions are always f's own.
func (d Defence) Differentiable(f Classifier) Classifier {
	if d.Substitute == nil {
		return f
	}
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor {
			own := f(x.Detach())
			if !d.NoScores && !x.RequiresGrad() {
				return own
			}
			z := d.Substitute(x)
			if !d.NoScores {
				return own.Add(z.Sub(z.Detach()))
			}
			// A label makes no loss to climb. So the logits are the substitute's, with that label's raised above the
			// rest.
			label := own.ArgMax(1)
			boost := Margin(z, label).Detach().Neg().Add(1).Maximum(30)
			return z.Add(logit.OneHot(z, label).Mul(boost.Unsqueeze(1)))
		})
	}
}

// averaged returns the classifier whose logits are the mean of f's over the draws.
func (d Defence) averaged(f Classifier) Classifier {
	if d.Draws == 0 {
		return f
	}
	return func(x *torch.Tensor) *torch.Tensor {
		return meanOf(x.Session(), d.Draws, func(int) *torch.Tensor { return f(x) })
	}
}

// logitsOf returns x's logits. Those of a random classifier are each draw's, one batch after another.
func (r *search) logitsOf(x *torch.Tensor) *torch.Tensor {
	return r.eachDraw(func() *torch.Tensor { return r.f(x) })
}

func (r *search) eachDraw(logits func() *torch.Tensor) *torch.Tensor {
	if r.Draws == 0 {
		return logits()
	}
	draws := make([]*torch.Tensor, r.Draws)
	for i := range draws {
		draws[i] = r.session.Compute(logits)
	}
	return torch.Cat(0, draws...)
}

// mean averages a loss over the draws that some logits hold.
func (r *search) mean(l loss, logits *torch.Tensor) *torch.Tensor {
	if r.Draws == 0 {
		return l(logits)
	}
	n := r.y.Len()
	return meanOf(r.session, logits.Len()/n, func(i int) *torch.Tensor { return l(logits.Slice(0, i*n, (i+1)*n)) })
}

func (r *search) meanLogits(logits *torch.Tensor) *torch.Tensor {
	return r.mean(func(z *torch.Tensor) *torch.Tensor { return z }, logits)
}

// margin is each image's mean margin over the draws that some logits hold.
func (r *search) margin(logits *torch.Tensor) *torch.Tensor {
	return r.mean(func(z *torch.Tensor) *torch.Tensor { return Margin(z, r.y) }, logits)
}

// A need is the least that an attack must be given of a classifier.
type need int

const (
	needsGradients need = iota // unless it counts none
	needsScores
	needsLabels
)

// NeedsGradients reports whether the attack cannot do without gradients.
func (c Settings) NeedsGradients() bool {
	named, err := lookUp(c.Name)
	return err == nil && named[0].need == needsGradients && *cmp.Or(c.GradientCount(), new(1)) > 0
}

// NeedsScores reports whether the attack takes no gradients of the classifier, and cannot do with labels alone.
func (c Settings) NeedsScores() bool {
	named, err := lookUp(c.Name)
	return err == nil && named[0].need == needsScores
}
