package experiments

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// extraImages opens the images that the job mixes in, as its own are read: their training split, or all if they name no splits.
func (j *trainJob) extraImages(ctx context.Context, w *worker, own *dataset) (*data.Images, error) {
	if j.Extra == "" {
		return nil, nil
	}
	ref := j.Images.dataRef
	ref.Data, ref.Training, ref.Channels = j.Extra, false, own.shape().Channels
	extra, err := w.dataset(ctx, ref)
	if err != nil {
		return nil, fault.In("`extra_data`", err)
	}
	numbered := isNumbered(extra.Classes) || isNumbered(own.Classes)
	alike := func(a, b string) bool { return names.Fold(a) == names.Fold(b) }
	switch {
	case extra.Train == nil && !extra.Unsplit:
		return nil, fault.Newf("%s holds only test images, which must not be trained on; give `extra_data` with a training split, or with no splits", extra.path)
	case extra.shape() != own.shape():
		return nil, fault.Newf("the extra images of %s are %v, and those of %s %v; `resize` brings both to one size", extra.path, extra.shape(), own.path, own.shape())
	case numbered && len(extra.Classes) > len(own.Classes), !numbered && !slices.EqualFunc(extra.Classes, own.Classes, alike):
		return nil, fault.Newf("the %d classes of %s are not the %d of %s; give extra images the same classes, in the same order (a class folder may be empty)",
			len(extra.Classes), extra.path, len(own.Classes), own.path)
	}
	w.warnOfInput(ctx, extra.path, j.heldOutInExtra(own))
	return cmp.Or(extra.Train, extra.Test), nil
}

// heldOutInExtra says which images that were kept from the job its extra images bring back, or returns "".
func (j *trainJob) heldOutInExtra(own *dataset) string {
	var heldOut string
	switch of := j.Images.Part; {
	case j.Extra != j.Images.Data:
		return ""
	case own.Unsplit:
		heldOut = "those kept for testing, so the test accuracy is too high"
	case of == fitPart:
		heldOut = "those that early stopping validates on"
	case of == substitutePart || of == targetPart:
		heldOut = "the other half, so substitutes and targets share their training images"
	default:
		return ""
	}
	return "it is both the data and the extra data, and the extra images include " + heldOut
}
