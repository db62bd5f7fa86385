package experiments

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/imageset"
	"github.com/advgap/advgap/internal/fault"
)

// overlaps reports whether more images were seen in training than the duplicates of a public data set account for.
func overlaps(seen []bool) bool { return 100*countTrue(seen) > len(seen) }

func countTrue(flags []bool) (n int) {
	for _, flag := range flags {
		if flag {
			n++
		}
	}
	return n
}

// heldOut narrows a source of test images to those that some outside models have not seen.
func (w *worker) heldOut(ctx context.Context, src source, models []string) (source, error) {
	d, err := w.dataset(ctx, src.dataRef)
	if err != nil || src.Part != testPart {
		return src, err
	}
	var record trainingRecord
	var trained []string
	var all []provenance
	for _, model := range slices.Compact(slices.Sorted(slices.Values(models))) {
		made := provenanceOf(model)
		all = append(all, made)
		src.Training = src.Training || d.Unsplit && w.trainedOnData(ctx, made, src.dataRef) // That opens it as training did.
		if made.Seen != nil {
			record, trained = append(record, made.Seen...), append(trained, model)
		}
	}
	seen, err := w.seen(ctx, record, src)
	if err != nil {
		return src, err
	}
	src.Seen = slices.ContainsFunc(all, func(made provenance) bool { return made.sampledFrom(w.datasets[src.dataRef].Test) })
	if src.Seen || !overlaps(seen) {
		return src, nil
	}
	unseen := src
	unseen.Without, unseen.Limit = listOf(trained), 1
	_, left, err := w.images(ctx, unseen)
	if src.Seen = err == nil && left.Len() == 0; !src.Seen {
		src.Without = unseen.Without
	}
	return src, err
}

// unsplitNote says which images of data with no splits a source of test images takes.
func (d *dataset) unsplitNote(src source) string {
	switch {
	case !d.Unsplit || src.Without != "" || src.Seen:
		return ""
	case d.Train == nil:
		return fmt.Sprintf("%s names no splits, so all its %d images are test images", d.path, d.Test.Len())
	}
	return fmt.Sprintf("%s names no splits: %d of its images are for training, and %d are held out for testing", d.path, d.Train.Len(), d.Test.Len())
}

// seenWarning says that a source's test images have been seen in training, or returns "".
func (d *dataset) seenWarning(src source) string {
	switch {
	case src.Seen:
		return d.path + ": these images were used in training, all or in a part that cannot be told apart, so the results say little of new images"
	case src.Without != "":
		return d.path + ": some of these images were used in training, and are left out"
	}
	return ""
}

// checkHeldOut refuses a study in which an outside model has seen the test images, as all its models are shown the same ones.
func (w *worker) checkHeldOut(ctx context.Context, jobs []*job) error {
	checked := map[[2]any]bool{}
	for _, j := range jobs {
		_, work := j.Settings.work()
		models, sources := work.inputs()
		if t := j.Settings.Train; t != nil && t.Start != nil {
			models = append(models, *t.Start)
		}
		test := source{dataRef: sources[0].dataRef, Part: testPart}
		for _, m := range models {
			key := [2]any{m.File, test}
			if m.File == "" || checked[key] {
				continue
			}
			checked[key] = true
			made, err := w.provenance(m)
			seen, unread := w.seen(ctx, made.Seen, test)
			if err := cmp.Or(err, unread); err != nil {
				return err
			} else if d := w.datasets[test.dataRef]; overlaps(seen) || made.sampledFrom(d.Test) {
				return fault.Newf("%s was trained on test images of %s, or stopped early by them; give the study test images that it has not seen", w.files[m.File], d.path)
			}
		}
	}
	return nil
}

// warnOfDuplicates warns where the test images of a study's data repeat those that one of its models was trained on.
func (w *worker) warnOfDuplicates(ctx context.Context, model modelRef, d *dataset, src source) error {
	if src.Examples != "" || src.Part != reportPart && src.Part != testPart {
		return nil
	}
	made, err := w.provenance(model)
	seen, unread := w.seen(ctx, made.Seen, src)
	if overlaps(seen) {
		w.warnOfInput(ctx, d.path, "over 1% of its test images are copies of training images, so test accuracies are too high and gaps too small; remove the copies")
	}
	return cmp.Or(err, unread)
}

// warnOfTrainingImages warns of a target that was trained on the clean images of some finished examples, which may be meant.
func (w *worker) warnOfTrainingImages(ctx context.Context, targets []string, clean *data.Images) error {
	hashes, err := imageset.Hashes(ctx, clean)
	for _, target := range targets {
		record, seen := provenanceOf(target).Seen, make([]bool, len(hashes))
		for i, hash := range hashes {
			seen[i] = slices.ContainsFunc(record, func(training seenImages) bool { return training.seen(hash) })
		}
		if overlaps(seen) {
			w.warnOf(ctx, target, fmt.Sprintf("it was trained on %d of these %d clean images, so its rate says little of new ones", countTrue(seen), len(seen)))
		}
	}
	return err
}

// trainingImages narrows a source of training images to those that an outside model was trained on. A model
// that advgap did not train is taken to have been trained on any training split that the data names.
// If known is false, the images are not the model's own, and give no gap.
func (w *worker) trainingImages(ctx context.Context, model modelRef, src source) (_ source, known bool, err error) {
	if of := cmp.Or(shares[src.Part].of, src.Part); model.File == "" || of != trainPart {
		return src, of == trainPart, nil
	}
	d, err := w.dataset(ctx, src.dataRef)
	if err != nil {
		return src, false, err
	}
	made, err := w.provenance(model)
	own := source{dataRef: src.dataRef, Part: trainPart, Within: model.File, Limit: src.Limit}
	switch {
	case err != nil:
		return src, false, err
	case made.Seen != nil:
		one := own
		one.Limit = 1
		if _, images, err := w.images(ctx, one); err != nil || images.Len() == 0 {
			return src, false, err
		}
		return own, true, nil
	case w.trainedOnData(ctx, made, src.dataRef):
		own = made.imagesIn(src.dataRef)
		own.dataRef, own.Limit = src.dataRef, min(cmp.Or(own.Limit, src.Limit), cmp.Or(src.Limit, own.Limit))
		return own, true, nil
	}
	return src, made.Images == 0 && !d.Unsplit, nil
}

// except returns the positions that are not flagged.
func except(positions []int, flags []bool) (rest []int) {
	for i, position := range positions {
		if !flags[i] {
			rest = append(rest, position)
		}
	}
	return rest
}

// noGap says why a model has no gap between its training and its test images.
func (d *dataset) noGap() string {
	return fmt.Sprintf("no image of %s is known to be one that it was trained on, so it has no gap; give its own data", d.path)
}
