package experiments

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// checkModel opens an outside model, and refuses one that does not suit some clean images of the data.
func (w *worker) checkModel(ctx context.Context, ref modelRef, d *dataset, clean *data.Images) error {
	c, err := w.classifier(ctx, ref, d)
	if err != nil || ref.InputNormalization != "" || !ref.takesAnyNormalization(c.path) {
		return err
	}
	return w.tryNormalizations(ctx, ref, d, clean)
}

// tryNormalizations refuses a model that is clearly more accurate under another normalisation than it is given.
func (w *worker) tryNormalizations(ctx context.Context, ref modelRef, d *dataset, clean *data.Images) error {
	given := cmp.Or(ref.InputNormalization, "none")
	ref.InputNormalization = ""
	c, err := w.classifier(ctx, ref, d)
	if err != nil || d.modelLabelled {
		return err
	}
	bare, _, err := c.expose(torch.Float32, nil)
	if err != nil {
		return err
	}
	better, evidence, err := w.betterNormalization(ctx, bare, given, c.classes, clean)
	switch {
	case better == "":
		return fault.In(c.path, err)
	case given != "none":
		return fault.Newf("%s: `normalization` applies to every file that has none, and does not suit this one: %s; "+
			"give each its own, with advgap import or in a study", c.path, evidence)
	}
	return fault.Newf("%s: it seems to expect normalised images: %s; give `normalization` with the one that it was trained with, "+
		"or `normalization` none if it does take images in [0,1]", c.path, evidence)
}

// checkSharedNormalization tries each of several files under the one normalisation that a command names for them all.
func (w *worker) checkSharedNormalization(ctx context.Context, r Reading, paths []string, d *dataset, clean *data.Images) (err error) {
	if r.InputNormalization == "" || names.Fold(r.InputNormalization) == "none" || clean == nil {
		return nil
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !r.takesAnyNormalization(path) })
	for i := 0; len(paths) > 1 && i < len(paths) && err == nil; i++ {
		err = w.session.Scope(func() error { return w.tryNormalizations(ctx, r.shown(paths[i]), d, clean) })
	}
	return err
}

// betterNormalization returns a usual normalisation behind which a model is clearly more accurate than behind the given one, or "".
// Only those that keep correcting some of its errors are tried on more images, so an accurate model costs one batch.
func (w *worker) betterNormalization(ctx context.Context, f attacks.Classifier, given string, classes int, images *data.Images) (name, evidence string, _ error) {
	const firstRound, mostImages, leastGain, significance = 64, 512, 0.04, 0.001
	type rival struct {
		name         string
		wins, losses int // on the images that only it gets correct, or only the given one
	}
	var rivals []*rival
	for _, name := range checkpoint.UsualNormalizations(images.Shape.Channels, classes) {
		if name != given && (given == "none" || name == "none") { // A given one need only be better than none.
			rivals = append(rivals, &rival{name: name})
		}
	}
	order := first(rand.New(rand.NewPCG(0, 0)).Perm(images.Len()), mostImages)
	correct := func(name string, positions []int) ([]bool, error) {
		n, _ := checkpoint.NamedNormalization(name, images.Shape.Channels) // Opening the model has checked it.
		flags := make([]bool, len(positions))
		if len(positions) == 0 {
			return nil, nil
		}
		out, err := eval.Pass{Name: "trying the normalisation " + name, Model: normalized(w.session, n, f)}.Run(ctx, w.session, images.Select(positions))
		for i := 0; err == nil && i < len(flags); i++ {
			flags[i] = out.Right(i)
		}
		return flags, err
	}
	for done, bare := 0, 0; done < len(order) && len(rivals) > 0; {
		round := first(order[done:], max(done, firstRound))
		own, err := correct(given, round)
		if err != nil {
			return "", "", err
		}
		done, bare = done+len(round), bare+countTrue(own)
		missed := except(round, own)
		rest := slices.DeleteFunc(slices.Clone(round), func(i int) bool { return slices.Contains(missed, i) })
		rivals = slices.DeleteFunc(rivals, func(r *rival) bool {
			won, failed := correct(r.name, missed) // A model that fails on normalised images does not expect them.
			if r.wins += countTrue(won); failed != nil || float64(r.wins) < leastGain*float64(done) {
				return true
			}
			kept, failed := correct(r.name, rest)
			r.losses += len(kept) - countTrue(kept)
			return failed != nil || r.wins <= r.losses
		})
		slices.SortStableFunc(rivals, func(a, b *rival) int { return (b.wins - b.losses) - (a.wins - a.losses) })
		if len(rivals) == 0 {
			break
		}
		// McNemar's exact test, one-sided.
		if r := rivals[0]; float64(r.wins-r.losses) >= leastGain*float64(done) && (distuv.Binomial{N: float64(r.wins + r.losses), P: 0.5}).CDF(float64(r.losses)) < significance {
			return r.name, fmt.Sprintf("of %d images it classifies %d correctly under the normalisation %s, and %d under the normalisation %s",
				done, bare, given, bare+r.wins-r.losses, r.name), nil
		}
	}
	return "", "", ctx.Err()
}

// checkLabels tries an outside model on a few of a source's clean images, before long work that wrong labels would spoil.
func (w *worker) checkLabels(ctx context.Context, ref modelRef, src source) error {
	const sample = 256
	key := [2]any{ref, src.dataRef}
	if ref.File == "" || src.Examples != "" || w.labelsChecked[key] {
		return nil
	}
	w.labelsChecked[key] = true
	d, images, err := w.images(ctx, src)
	if err != nil {
		return err
	}
	j := evalJob{Model: ref}
	out, err := j.measure(ctx, w, "checking the labels", d, images.Select(number.Spread(images.Len(), sample)))
	if err != nil {
		return err
	}
	return w.refuseLabels(ctx, d, w.files.locate(ref.File), out.Outcome)
}

// refuseLabels refuses labels that a model's predictions on clean images show to be shifted or permuted.
func (w *worker) refuseLabels(ctx context.Context, d *dataset, model string, clean *eval.Outcome) error {
	switch cause := clean.Mislabelled(); {
	case cause == "" || d.trusted:
	case holdsExamples(d.path):
		w.warnOfInput(ctx, model, "unless the attack on these saved examples explains it, "+cause)
	default:
		return fault.Newf("%s does not fit the labels of %s: %s; to take the labels as they are, give `trust_labels`", model, d.path, cause)
	}
	return nil
}
