package jobs

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/imageset"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/progress"
)

// extraData opens the images that the job is to mix in, as its own are read: their training split, or all if they name no splits.
func (j *Train) extraData(ctx context.Context, w *Worker, own *inputs.Dataset) (*data.Images, error) {
	if j.Extra == "" {
		return nil, nil
	}
	ref := j.Images.DataRef
	ref.Data, ref.Training, ref.Channels = j.Extra, false, own.Shape().Channels
	extra, err := w.Dataset(ctx, ref)
	if err != nil {
		return nil, fault.In("`extra_data`", err)
	}
	numbered := inputs.IsNumbered(extra.Classes) || inputs.IsNumbered(own.Classes)
	switch {
	case extra.Train == nil && !extra.Unsplit:
		return nil, fault.Newf("%s holds only test images, which must not be trained on; give `extra_data` with a training split, or with no splits", extra.Path)
	case extra.Shape() != own.Shape():
		return nil, fault.Newf("the extra images of %s are %v, and those of %s %v; `resize` brings both to one size", extra.Path, extra.Shape(), own.Path, own.Shape())
	case numbered && len(extra.Classes) > len(own.Classes), !numbered && !slices.EqualFunc(extra.Classes, own.Classes, inputs.SameName):
		return nil, fault.Newf("the %d classes of %s are not the %d of %s; give extra images the same classes, in the same order (a class folder may be empty)",
			len(extra.Classes), extra.Path, len(own.Classes), own.Path)
	}
	return cmp.Or(extra.Train, extra.Test), nil
}

// complements names, for a share of the training split, the rest of it, which training must not see.
var complements = map[inputs.Part]inputs.Part{inputs.FitPart: inputs.HoldoutPart, inputs.SubstitutePart: inputs.TargetPart, inputs.TargetPart: inputs.SubstitutePart}

func (j *Train) extraImages(ctx context.Context, w *Worker, own *inputs.Dataset) (*data.Images, error) {
	extra, err := j.extraData(ctx, w, own)
	if extra == nil {
		return nil, err
	}
	var rest *data.Images
	if src := j.Images; complements[src.Part] != "" {
		src.Part, src.Limit = complements[src.Part], 0
		if _, rest, err = w.Images(ctx, src); err != nil {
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
	if path := w.Files.Locate(j.Extra); kept == nil {
		return nil, fault.Newf("every image of %s is held out from this training, for testing or validation or as the other half; give other `extra_data`", path)
	} else if len(kept) < len(hashes) {
		progress.Printf(ctx, "%s: %d of its %d images are held out from this training, and are left out of the extra data", path, len(hashes)-len(kept), len(hashes))
	}
	return inputs.Pick(extra, kept), nil
}
