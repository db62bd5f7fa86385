package train

import (
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A stepResult is each image's loss, whether it was correct by the label that it was trained with, and its predicted class.
type stepResult struct{ losses, correct, predicted *torch.Tensor }

// step makes one update, and reads nothing back from the device.
func (t *trainer) step(attack attacks.Attack, x, y *torch.Tensor, rate float64) stepResult {
	if t.Augment {
		x = augment(x)
	}
	model, variables := t.stepModel(nil)
	batch := t.makeBatch(model, attack, x, y)
	losses, logits := t.losses(batch)
	gradients := torch.Grad(losses.Mean(), variables...)
	if displaced := t.displace(gradients); displaced != nil {
		model, variables = t.stepModel(displaced)
		t.bind(&batch, model)
		there, _ := t.losses(batch)
		gradients = torch.Grad(there.Mean(), variables...)
	}
	for _, h := range t.hooks {
		if h.Gradients != nil {
			h.Gradients(gradients)
		}
	}
	t.optimizer.step(gradients, rate)
	for _, h := range t.hooks {
		if h.AfterStep != nil {
			h.AfterStep(t.Model.Weights)
		}
	}
	return stepResult{losses.Detach(), logits.ArgMax(1).Eq(batch.Labels), logits.ArgMax(1)}
}

// stepModel returns the model that a step runs, with some weights changed, and the variables that it is trained by.
func (t *trainer) stepModel(changed models.Weights) (*models.Model, []*torch.Tensor) {
	model := t.Model.With(changed)
	model.Frozen = t.frozen
	variables := makeVariables(model.Weights, t.keys)
	for _, h := range t.hooks {
		if h.StepWeights != nil {
			h.StepWeights(model.Weights)
		}
	}
	return model, variables
}

// makeVariables replaces some weights by variables, and lists those.
func makeVariables(weights map[string]*torch.Tensor, keys []string) []*torch.Tensor {
	for _, key := range keys {
		weights[key] = weights[key].Variable()
	}
	return pick(weights, keys)
}

func pick(weights map[string]*torch.Tensor, keys []string) []*torch.Tensor {
	return lists.Each(keys, func(key string) *torch.Tensor { return weights[key] })
}

func (t *trainer) makeBatch(model *models.Model, attack attacks.Attack, x, y *torch.Tensor) Batch {
	b := Batch{Clean: x, Labels: y, warmed: t.warmed, mode: t.mode, classes: t.classes}
	for _, h := range t.hooks {
		if h.BeforeAttack != nil {
			h.BeforeAttack(&b)
		}
	}
	if b.Attacked = b.Clean; t.Certified() {
		b.ball = attack.(attacks.Bounded).Budget()
	}
	if attack != nil && t.RunsAttack() {
		b.Attacked = t.session.Compute(func() *torch.Tensor {
			f, attack := freeze(model, t.precision, attack)
			return t.perturb(attack, t.withLogits(f), b.Clean, b.Labels)
		})
	}
	t.bind(&b, model)
	for _, h := range t.hooks {
		if h.Batch != nil {
			h.Batch(&b)
		}
	}
	return b
}

func (t *trainer) bind(b *Batch, model *models.Model) {
	b.Weights = model.Weights
	b.Forward = t.withLogits(func(x *torch.Tensor) *torch.Tensor { return t.clipping.forward(model, x, t.mode, t.precision) })
}

// displace returns the weights at which the hooks want the gradients taken again, or nil.
// The running statistics there are copies, so that a batch moves the true ones once.
func (t *trainer) displace(gradients []*torch.Tensor) (displaced models.Weights) {
	for _, h := range t.hooks {
		if h.Displace == nil {
			continue
		}
		if displaced == nil {
			displaced = clone(t.Model.Weights)
		}
		for i, by := range h.Displace(t.optimizer.params, gradients) {
			if by != nil {
				t.session.Call("add_.Tensor", displaced[t.keys[i]], by)
			}
		}
	}
	return displaced
}

// losses returns each image's loss with all the penalties, and the logits.
func (t *trainer) losses(b Batch) (losses, logits *torch.Tensor) {
	for _, h := range slices.Backward(t.hooks) {
		if h.Loss != nil {
			if losses, logits = h.Loss(b); losses.Numel() == 1 { // It is the batch's mean, as PyTorch's losses are.
				losses = losses.Reshape(1).Expand(b.Labels.Len())
			}
			losses = losses.Reshape(b.Labels.Len())
			break
		}
	}
	for _, h := range t.hooks {
		if h.Penalty != nil {
			losses = losses.Add(h.Penalty(b, logits).Reshape(-1))
		}
	}
	return losses, logits
}
