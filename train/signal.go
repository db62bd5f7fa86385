package train

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

const constantWarning = "the model predicts one class for every image"

// A check for a collapse would slow down an epoch of few images, so it runs once in this many.
const signalEvery = 1000

func isConstantWarning(warning string) bool { return strings.HasPrefix(warning, constantWarning) }

// guessing reports whether an epoch's loss is no better than can be had without looking at the images.
func (t *trainer) guessing(e Epoch) bool { return e.Loss > 0.99*labelEntropy(t.Images.Labels) }

// watchSignal warns as soon as a model has collapsed to one class: its loss is that of guessing, and its
// logits no longer depend on the image. If the model comes to learn after all, the warning leaves the record.
func (t *trainer) watchSignal(ctx context.Context, e *Epoch, _ func() *models.Model) error {
	const leastSpread = 1e-3
	if !t.guessing(*e) && !t.constant {
		t.Warnings = slices.DeleteFunc(t.Warnings, isConstantWarning)
		return nil
	}
	if slices.ContainsFunc(t.Warnings, isConstantWarning) || e.Epoch > 1 && !t.due(*e, signalEvery) {
		return nil
	}
	constant, spread, err := t.predictsOneClass(t.snapshot((*reg.Clipper).EstimatedDivisor))
	if constant && spread < leastSpread {
		t.warnOfCollapse(ctx, e.Epoch)
	}
	return err
}

// judgeCollapse records whether the finished run's models have collapsed.
func (t *trainer) judgeCollapse(ctx context.Context) (err error) {
	if t.Collapsed, _, err = t.predictsOneClass(t.final()); err != nil {
		return err
	}
	if t.Collapsed {
		t.warnOfCollapse(ctx, len(t.History))
	} else {
		t.Warnings = slices.DeleteFunc(t.Warnings, isConstantWarning)
	}
	if t.best != nil {
		t.BestCollapsed, _, err = t.predictsOneClass(t.Model.With(t.best))
	}
	return err
}

func (t *trainer) warnOfCollapse(ctx context.Context, epoch int) {
	if !slices.ContainsFunc(t.Warnings, isConstantWarning) {
		t.warn(ctx, fmt.Sprintf("%s, by epoch %d; try %s", constantWarning, epoch, t.remedies()))
	}
}

// predictsOneClass reports whether training images of several classes all get one class, and how far any logit varies over them.
func (t *trainer) predictsOneClass(m *models.Model) (constant bool, spread float64, err error) {
	images := t.Images.Select(eachClassInTurn(t.Images.Labels, watchedImages))
	if slices.Min(images.Labels) == slices.Max(images.Labels) {
		return false, 0, nil
	}
	f := m.Freeze(torch.Float32)
	err = images.Each(t.session, watchedImages, func(x, _ *torch.Tensor) error {
		logits := f(x)
		classes := logits.ArgMax(1)
		constant, spread = classes.Max().Item() == classes.Min().Item(), logits.Max(0).Sub(logits.Min(0)).Max().Item()
		return nil
	})
	return constant, spread, err
}

func (t *trainer) remedies() string {
	switch {
	case t.needsLongRamp():
		return "a longer `eps_warmup` or a smaller `batch_size`: certified training needs a ramp of about a thousand steps or more"
	case clips(t.Beta) && !t.ClipKernel:
		return "`clip_kernel`, `bias` false or a larger `beta`: each layer whose operator is clipped shrinks the signal, until the biases drown it"
	case clips(t.Beta) && t.attack != nil && t.EpsWarmup == 0:
		return "`eps_warmup` 3, a larger `beta`, or `bias` false"
	case clips(t.Beta):
		return "a larger `beta`, or `bias` false"
	case t.attack != nil:
		return "a lower learning rate, a smaller eps or an eps warm-up"
	}
	return "a lower learning rate, or batch norm"
}

// eachClassInTurn picks up to n positions: the first of each class, then the second, and so on. So a rare class is well represented.
func eachClassInTurn(labels []int, n int) []int {
	seen, rank, positions := map[int]int{}, make([]int, len(labels)), make([]int, len(labels))
	for i, label := range labels {
		rank[i], positions[i] = seen[label], i
		seen[label]++
	}
	slices.SortStableFunc(positions, func(i, j int) int { return rank[i] - rank[j] })
	return positions[:min(n, len(positions))]
}

// labelEntropy is the least loss that a model can reach without looking at the images.
func labelEntropy(labels []int) float64 {
	counts := make([]float64, slices.Max(labels)+1)
	for _, label := range labels {
		counts[label]++
	}
	return stat.Entropy(lists.Each(counts, func(count float64) float64 { return count / float64(len(labels)) }))
}
