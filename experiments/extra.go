package experiments

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/imageset"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

// extraData opens the images that the job is to mix in, as its own are read: their training split, or all if they name no splits.
func (j *trainJob) extraData(ctx context.Context, w *worker, own *dataset) (*data.Images, error) {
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
	switch {
	case extra.Train == nil && !extra.Unsplit:
		return nil, fault.Newf("%s holds only test images, which must not be trained on; give `extra_data` with a training split, or with no splits", extra.path)
	case extra.shape() != own.shape():
		return nil, fault.Newf("the extra images of %s are %v, and those of %s %v; `resize` brings both to one size", extra.path, extra.shape(), own.path, own.shape())
	case numbered && len(extra.Classes) > len(own.Classes), !numbered && !slices.EqualFunc(extra.Classes, own.Classes, sameName):
		return nil, fault.Newf("the %d classes of %s are not the %d of %s; give extra images the same classes, in the same order (a class folder may be empty)",
			len(extra.Classes), extra.path, len(own.Classes), own.path)
	}
	return cmp.Or(extra.Train, extra.Test), nil
}

// complements names, for a share of the training split, the rest of it, which training must not see.
var complements = map[part]part{fitPart: holdoutPart, substitutePart: targetPart, targetPart: substitutePart}

// extraImages is the extra data, less any image that is held out from the job: for testing, for validation, or as the other half.
func (j *trainJob) extraImages(ctx context.Context, w *worker, own *dataset) (*data.Images, error) {
	extra, err := j.extraData(ctx, w, own)
	if extra == nil {
		return nil, err
	}
	var rest *data.Images
	if src := j.Images.attackedBy(""); complements[src.Part] != "" {
		src.Part, src.Limit = complements[src.Part], 0
		if _, rest, err = w.images(ctx, src); err != nil {
			return nil, err
		}
	}
	heldOut, err := imageset.Of(ctx, own.Test, rest)
	hashes, unread := imageset.Hashes(ctx, extra)
	if err := cmp.Or(err, unread); err != nil {
		return nil, err
	}
	var kept []int
	for i, hash := range hashes {
		if !heldOut.Has(hash) {
			kept = append(kept, i)
		}
	}
	if path := w.files.locate(j.Extra); kept == nil {
		return nil, fault.Newf("every image of %s is held out from this training, for testing or validation or as the other half; give other `extra_data`", path)
	} else if len(kept) < len(hashes) {
		progress.Printf(ctx, "%s: %d of its %d images are held out from this training, and are left out of the extra data", path, len(hashes)-len(kept), len(hashes))
	}
	return pick(extra, kept), nil
}
