package train

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const constantWarning = "the model predicts one class for every image"

// Looking at a clipped model converges its norms, which would show beside an epoch of few images.
const signalEvery = 1000

// watchSignal warns as soon as a model has collapsed to one class: its loss is that of guessing, and its
// logits no longer depend on the image. If the model comes to learn after all, the warning leaves the record.
func (t *trainer) watchSignal(ctx context.Context, e *Epoch, model func() *models.Model) error {
	warned := func(warning string) bool { return strings.HasPrefix(warning, constantWarning) }
	guessing := e.Loss > 0.99*labelEntropy(t.Images.Labels)
	if !guessing && !t.constant {
		t.Warnings = slices.DeleteFunc(t.Warnings, warned)
		return nil
	}
	if slices.ContainsFunc(t.Warnings, warned) || e.Epoch > 1 && !t.due(*e, signalEvery) {
		return nil
	}
	collapsed, err := t.constant && t.endsAfter(*e), error(nil)
	if !collapsed {
		collapsed, err = t.ignoresImages(model)
	}
	if collapsed {
		t.warn(ctx, fmt.Sprintf("%s, by epoch %d; try %s", constantWarning, e.Epoch, t.remedies()))
	}
	return err
}

// ignoresImages reports whether images of several classes all get one class, by logits that hardly differ.
func (t *trainer) ignoresImages(model func() *models.Model) (ignores bool, err error) {
	const leastSpread = 1e-3
	images := t.Images.Select(number.Spread(t.Images.Len(), watchedImages))
	if slices.Min(images.Labels) == slices.Max(images.Labels) {
		return false, nil
	}
	f := model().Freeze(torch.Float32)
	err = images.Each(t.session, watchedImages, func(x, _ *torch.Tensor) error {
		logits := f(x)
		classes := logits.ArgMax(1)
		ignores = classes.Max().Item() == classes.Min().Item() && logits.Max(0).Sub(logits.Min(0)).Max().Item() < leastSpread
		return nil
	})
	return ignores, err
}

func (t *trainer) remedies() string {
	switch {
	case t.Certified():
		return "a longer `eps_warmup` or a smaller `batch_size`: certified training needs a ramp of about a thousand steps or more"
	case t.clips() && !t.ClipKernel:
		return "`clip_kernel`, `bias` false or a larger `beta`: each layer whose operator is clipped shrinks the signal, until the biases drown it"
	case t.clips() && t.attack != nil:
		return "`eps_warmup` 3, a larger `beta`, or `bias` false"
	case t.clips():
		return "a larger `beta`, or `bias` false"
	case t.attack != nil:
		return "a lower learning rate, a smaller eps or an eps warm-up"
	}
	return "a lower learning rate, or batch norm"
}

// labelEntropy is the least loss that a model can reach without looking at the images.
func labelEntropy(labels []int) (entropy float64) {
	counts := make([]float64, slices.Max(labels)+1)
	for _, label := range labels {
		counts[label]++
	}
	for _, count := range counts {
		if p := count / float64(len(labels)); p > 0 {
			entropy -= p * math.Log(p)
		}
	}
	return entropy
}
