package eval

import (
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
)

// Fits checks that a network which takes one shape, in some number of classes, can be shown the images.
func Fits(images *data.Images, shape data.Shape, classes int) error {
	switch {
	case images == nil || images.Len() == 0:
		return fault.Newf("there are no images")
	case images.Shape != shape:
		return fault.Newf("the model takes %v images, but the data's are %v", shape, images.Shape)
	case slices.Min(images.Labels) < 0:
		return fault.Newf("the data has the negative label %d", slices.Min(images.Labels))
	case slices.Max(images.Labels) >= classes:
		return fault.Newf("the model has %d classes, but the data has the label %d", classes, slices.Max(images.Labels))
	}
	return nil
}
