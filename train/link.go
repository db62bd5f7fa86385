package train

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// findLink tells whether an exported model ends in a softmax, a sigmoid or a tanh. A declared network's outputs are its logits.
func (t *trainer) findLink() error {
	if t.Model.Architecture.Program == nil {
		return nil
	}
	return t.Images.First(2).Each(t.session, 2, func(x, _ *torch.Tensor) error {
		f := t.Model.Freeze(torch.Float32)
		t.link = new(logit.FindLink(f, x, f(x.Clone())))
		return nil
	})
}

// withLogits returns f with finite logits for its outputs, which the loss and the attack need.
func (t *trainer) withLogits(f attacks.Classifier) attacks.Classifier {
	if t.link == nil {
		return f
	}
	return func(x *torch.Tensor) *torch.Tensor { return t.link.Logits(f(x)) }
}
