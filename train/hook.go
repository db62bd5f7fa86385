package train

import (
	"context"
	"fmt"
	"maps"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// A Hook takes part in a training run. Any of its functions may be nil. Those that run in a step must
// read nothing back from the device and keep their state in tensors, as a step may be replayed on a GPU.
type Hook struct {
	// Name tells the hook's state from the others'. A registered hook takes its registered name.
	Name string
	// State is saved after each epoch, and restored in place when a run resumes. Change its tensors with CopyFrom.
	State map[string]*torch.Tensor

	// StepWeights replaces some of the weights that one step uses. Gradients flow through what it does.
	StepWeights func(models.Weights)
	// FinalWeights replaces some of the weights that are measured and saved.
	FinalWeights func(models.Weights)

	// BeforeAttack may change a step's clean images and labels. The batch holds nothing else yet.
	BeforeAttack func(*Batch)
	// Batch may change a step's images and labels, once they are attacked.
	Batch func(*Batch)
	// Loss returns each image's loss, or their mean, and the logits that count towards the epoch's accuracy.
	// It replaces that of any earlier hook.
	Loss func(Batch) (losses, logits *torch.Tensor)
	// Penalty is added to the loss: one value, or one an image.
	Penalty func(b Batch, logits *torch.Tensor) *torch.Tensor

	// Displace returns a step for each trained weight, or nil for none. The batch's
	// gradients are then taken again at the displaced weights, and update the true ones.
	Displace func(weights, gradients []*torch.Tensor) []*torch.Tensor
	// Gradients may replace those of the trained weights, before the update.
	Gradients func([]*torch.Tensor)
	// AfterStep sees the weights once they are updated.
	AfterStep func(models.Weights)
	// AfterEpoch may add to the epoch's line. model returns the model as it would be saved.
	AfterEpoch func(ctx context.Context, e *Epoch, model func() *models.Model) error

	samples []models.Weights // of the last epochs, which the final model keeps
}

// A Batch is what one step's loss is made from.
type Batch struct {
	Clean, Attacked, Labels *torch.Tensor // With no attack, Attacked is Clean.

	Forward attacks.Classifier // in training mode, so each call moves the batch norms' statistics
	Weights models.Weights     // that Forward uses; gradients flow to the trained ones

	ball    attacks.Ball // of certified training
	warmed  float64      // the share of its warm-up that is done
	mode    graph.Mode
	classes int
	soft    *torch.Tensor // each image's distribution over the classes, once labels are smoothed or mixed
}

// CrossEntropy is each image's loss against its label, as label smoothing and CutMix leave it.
func (b Batch) CrossEntropy(logits *torch.Tensor) *torch.Tensor {
	if b.soft == nil {
		return logits.CrossEntropy(b.Labels)
	}
	return logits.LogSoftmax().Mul(b.soft).Sum(1).Neg()
}

func (b Batch) distribution() *torch.Tensor {
	if b.soft != nil {
		return b.soft
	}
	return b.Labels.Session().Arange(b.classes).Eq(b.Labels.Unsqueeze(1)).To(torch.Float32)
}

// makeHooks lists the run's hooks, in the order in which they are called.
func (t *trainer) makeHooks() ([]Hook, error) {
	objective, err := t.objective()
	if err != nil {
		return nil, err
	}
	named := func(name string, h Hook) Hook {
		h.Name = "hook." + name
		return h
	}
	hooks := []Hook{named("objective", objective.New(t.Settings, t.Model))}
	if hooks[0].Loss == nil {
		return nil, fmt.Errorf("the objective %s gives no Loss", objective.Name)
	}
	if t.Posterior != nil {
		hooks[0] = t.Posterior.around(hooks[0], clone(t.Model.Weights), t.keys)
	}
	for _, r := range t.regularisers() {
		hooks = append(hooks, named(r.Name, r.New(option.Get[float64](t.Options, r.Name), t.Model)))
	}
	for i, h := range t.Hooks {
		hooks = append(hooks, named(fmt.Sprint(i, ".", h.Name), h))
	}
	// Clipping comes after the others, so that each step is within β whatever they do.
	return append(hooks, t.drawing.hook(), t.constraining(), t.game.hook(), t.clipping.hook(), t.earlyStopping(), t.watching(), t.measuring(),
		Hook{AfterEpoch: t.watchOverfitting}, Hook{AfterEpoch: t.watchSignal}), nil
}

// snapshot is the model as it stands, with the hooks' FinalWeights, and clipped by the given divisors.
func (t *trainer) snapshot(by divisor) *models.Model {
	m := t.Model.With(nil)
	for _, h := range t.hooks {
		if h.FinalWeights != nil {
			h.FinalWeights(m.Weights)
		}
	}
	t.clipping.finish(m, by)
	return m
}

// final is the model as it is measured and saved. It is worked out at most once an epoch, as converging its norms is slow.
func (t *trainer) final() *models.Model {
	if !t.finalIsCurrent {
		t.session.Do(func() {
			for key, w := range t.snapshot(t.converging).Weights {
				t.finalWeights[key].Set(w)
			}
		})
		t.finalIsCurrent = true
	}
	return t.Model.With(t.finalWeights)
}

// measuring puts the values of Task.Measure into the history.
func (t *trainer) measuring() Hook {
	if t.Measure == nil {
		return Hook{}
	}
	return Hook{AfterEpoch: func(_ context.Context, e *Epoch, model func() *models.Model) error {
		m := model()
		t.meter.phase("measuring")
		values, err := t.Measure(m)
		maps.Copy(e.Measures, values)
		return err
	}}
}
