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
	return cmp.Or(extra.Train, extra.Test), nil
}
