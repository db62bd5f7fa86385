package train

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// Watching 128 images under 10 steps, once in 25,000 trained on, adds a few percent to a run.
const watchedImages, watchedSteps, watchEvery = 128, 10, 25_000

func (t *trainer) checksOverfitting(e Epoch) bool {
	return t.resolvedAttack.Steps == 1 && !t.Certified() && t.due(e, watchEvery) && t.resolvedAttack.Takes("step_size")
}

// watchOverfitting looks for catastrophic overfitting: a model trained on one-step
// attacks can learn to resist those alone, and its own attack does not show it.
// It watches validation images, or training images if there are none.
func (t *trainer) watchOverfitting(ctx context.Context, e *Epoch, final func() *models.Model) error {
	if !t.checksOverfitting(*e) {
		return nil
	}
	c := t.resolvedAttack
	images := cmp.Or(t.Validation, t.Images)
	images = images.Select(number.Spread(images.Len(), watchedImages))
	quarter := attacks.Size{Value: c.Eps.Value / 4, Percent: c.Eps.Percent}
	pgd, err := attacks.Settings{Name: "pgd", Norm: c.Norm, Eps: c.Eps, Steps: watchedSteps, StepSize: &quarter, RandomStart: true}.Build(t.Units)
	if err != nil {
		return err
	}
	model, own := freeze(final(), torch.Float32, t.attack)
	t.meter.phase("checking with pgd")
	var accuracy [2]float64
	for i, attack := range []attacks.Attack{own, pgd} {
		out, err := eval.Pass{Model: t.meter.counting(model), Attack: attack}.Run(ctx, t.session, images)
		if err != nil {
			return err
		}
		accuracy[i] = out.Accuracy()
	}
	e.PGDAccuracy = &accuracy[1]
	if collapsed(accuracy[0], accuracy[1]) && t.CollapsedAt == 0 {
		t.CollapsedAt = e.Epoch
		t.warn(ctx, fmt.Sprintf("one-step training had collapsed by epoch %d: accuracy is %.0f%% under its own attack but %.0f%% under pgd; "+
			"try a random start, a smaller step size, fewer epochs or pgd", e.Epoch, 100*accuracy[0], 100*accuracy[1]))
	}
	return nil
}

// collapsed reports whether PGD takes over half of the accuracy that one step
// leaves, and more than 20 points.
func collapsed(oneStep, pgd float64) bool { return pgd < oneStep/2 && oneStep-pgd > 0.2 }
