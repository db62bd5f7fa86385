package inputs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/imageset"
)

// Overlaps reports whether more images were seen in training than the duplicates of a public data set account for.
func Overlaps(seen []bool) bool { return 100*CountTrue(seen) > len(seen) }

// CountTrue counts the flags that are set.
func CountTrue(flags []bool) (n int) {
	for _, flag := range flags {
		if flag {
			n++
		}
	}
	return n
}

// Except returns the positions that are not flagged.
func Except(positions []int, flags []bool) (rest []int) {
	for i, position := range positions {
		if !flags[i] {
			rest = append(rest, position)
		}
	}
	return rest
}

// HeldOut narrows a source of test images to those that some outside models have not seen.
func (o *Opener) HeldOut(ctx context.Context, src Source, refs ...ModelRef) (Source, error) {
	d, err := o.Dataset(ctx, src.DataRef)
	if err != nil || src.Part != TestPart {
		return src, err
	}
	var record TrainingRecord
	var trained []string
	var all []Provenance
	for _, ref := range refs {
		made, err := o.Provenance(ref)
		if err != nil {
			return src, err
		}
		all = append(all, made)
		src.Training = src.Training || d.Unsplit && o.TrainedOnData(ctx, made, src.DataRef) // That opens it as training did.
		if made.Seen != nil {
			record, trained = append(record, made.Seen...), append(trained, ref.File)
		}
	}
	seen, err := o.Seen(ctx, record, src)
	if err != nil {
		return src, err
	}
	src.Seen = slices.ContainsFunc(all, func(made Provenance) bool { return made.SampledFrom(o.datasets[src.DataRef].Test) })
	if src.Seen || !Overlaps(seen) {
		return src, nil
	}
	unseen := src
	unseen.Without, unseen.Limit = listOf(trained), 1
	_, left, err := o.Images(ctx, unseen)
	if src.Seen = err == nil && left.Len() == 0; !src.Seen {
		src.Without = unseen.Without
	}
	return src, err
}

func (d *Dataset) unsplitNote(src Source) string {
	switch {
	case !d.Unsplit || src.Without != "" || src.Seen:
		return ""
	case d.Train == nil:
		return fmt.Sprintf("%s names no splits, so all its %d images are test images", d.Path, d.Test.Len())
	}
	return fmt.Sprintf("%s names no splits: %d of its images are for training, and %d are held out for testing", d.Path, d.Train.Len(), d.Test.Len())
}

// warnings lists the reasons to doubt a source's images.
func (d *Dataset) warnings(src Source) []string {
	all := slices.Clip(d.Warnings)
	if src.Seen {
		return append(all, d.Path+": these images were used in training, all or in a part that cannot be told apart, so the results say little of new images")
	} else if src.Without != "" {
		return append(all, d.Path+": some of these images were used in training, and are left out")
	}
	return all
}

// CheckHeldOut refuses an outside model that has seen a data set's test images.
func (o *Opener) CheckHeldOut(ctx context.Context, model ModelRef, ref DataRef) error {
	if model.File == "" {
		return nil
	}
	return o.Once(func() error {
		made, err := o.Provenance(model)
		seen, unread := o.Seen(ctx, made.Seen, Source{DataRef: ref, Part: TestPart})
		if err := cmp.Or(err, unread); err != nil {
			return err
		} else if d := o.datasets[ref]; Overlaps(seen) || made.SampledFrom(d.Test) {
			return fault.Newf("%s was trained on test images of %s, or stopped early by them; give the study test images that it has not seen", o.Files[model.File], d.Path)
		}
		return nil
	}, "held out", model.File, ref)
}

// WarnOfDuplicates warns where the test images of a study's data repeat those that one of its models was trained on.
func (o *Opener) WarnOfDuplicates(ctx context.Context, model ModelRef, d *Dataset, src Source) error {
	if src.Examples != "" || src.Part != ReportPart && src.Part != TestPart {
		return nil
	}
	made, err := o.Provenance(model)
	seen, unread := o.Seen(ctx, made.Seen, src)
	if Overlaps(seen) {
		o.WarnOfInput(ctx, d.Path, "over 1% of its test images are copies of training images, so test accuracies are too high and gaps too small; remove the copies")
	}
	return cmp.Or(err, unread)
}

// WarnOfTrainingImages warns of each target that was trained on some clean images. The user may mean that.
func (o *Opener) WarnOfTrainingImages(ctx context.Context, targets []ModelRef, clean *data.Images) error {
	hashes, err := imageset.Hashes(ctx, clean)
	for _, target := range targets {
		made, unread := o.Provenance(target)
		seen := make([]bool, len(hashes))
		for i, hash := range hashes {
			seen[i] = slices.ContainsFunc(made.Seen, func(training SeenImages) bool { return training.seen(hash) })
		}
		if err = cmp.Or(err, unread); Overlaps(seen) {
			o.WarnOfInput(ctx, o.Files.Locate(target.File),
				fmt.Sprintf("it was trained on %d of these %d clean images, so its rate says little of new ones", CountTrue(seen), len(seen)))
		}
	}
	return err
}

// TrainingImages narrows a source of training images to those that an outside model was trained on. A model
// that advgap did not train is taken to have been trained on any training split that the data names.
// If known is false, the images are not the model's own, and give no gap.
func (o *Opener) TrainingImages(ctx context.Context, model ModelRef, src Source) (_ Source, known bool, err error) {
	if of := src.Part.Split(); model.File == "" || of != TrainPart {
		return src, of == TrainPart, nil
	}
	d, err := o.Dataset(ctx, src.DataRef)
	if err != nil {
		return src, false, err
	}
	made, err := o.Provenance(model)
	own := Source{DataRef: src.DataRef, Part: TrainPart, Within: model.File, Limit: src.Limit}
	switch {
	case err != nil:
		return src, false, err
	case made.Seen != nil:
		one := own
		one.Limit = 1
		if _, images, err := o.Images(ctx, one); err != nil || images.Len() == 0 {
			return src, false, err
		}
		return own, true, nil
	case o.TrainedOnData(ctx, made, src.DataRef):
		own = made.imagesIn(src.DataRef)
		own.DataRef, own.Limit = src.DataRef, min(cmp.Or(own.Limit, src.Limit), cmp.Or(src.Limit, own.Limit))
		return own, true, nil
	}
	return src, made.Images == 0 && !d.Unsplit, nil
}

// NoGap says why a model has no generalization gap on this data.
func (d *Dataset) NoGap() string {
	return fmt.Sprintf("no image of %s is known to be one that it was trained on, so it has no gap; give its own data", d.Path)
}

// NoPlainSample says why the splits that are made of unsplit data give no bound.
func (d *Dataset) NoPlainSample() string {
	return fmt.Sprintf("%s names no splits, and those made for it keep the classes' proportions, which can leave rare classes out of one; "+
		"give it train and test splits that were drawn at random", d.Path)
}
