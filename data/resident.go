package data

import (
	"context"

	"github.com/advgap/advgap/torch"
)

// Resident is a copy of images on a session's device, in their stored type. It
// lasts until the scope that made it ends.
type Resident struct{ pixels, labels *torch.Tensor }

// Upload copies the images to the device. If streamed ones cannot be read, it fails as an operator does.
func (im *Images) Upload(s *torch.Session) *Resident {
	im, err := im.Load(context.Background())
	if err != nil {
		panic(&torch.Error{Op: "upload", Message: err.Error()})
	}
	shape := []int{im.Len(), im.Shape.Channels, im.Shape.Height, im.Shape.Width}
	if im.Floats != nil {
		return &Resident{torch.New(s, im.Floats, shape...), torch.New(s, im.Labels)}
	}
	return &Resident{torch.New(s, im.Pixels, shape...), torch.New(s, im.Labels)}
}

// Len is the number of images.
func (r *Resident) Len() int { return r.labels.Len() }

// Batch returns the images at the given positions, as float32 in [0,1], and their labels.
func (r *Resident) Batch(positions *torch.Tensor) (x, y *torch.Tensor) {
	return toUnit(r.pixels.IndexSelect(0, positions)), r.labels.IndexSelect(0, positions)
}

// Each calls f on every batch in order, each in a scope of its own, until f fails.
// Only one batch is on the device at a time.
func (im *Images) Each(s *torch.Session, batchSize int, f func(x, y *torch.Tensor) error) error {
	for batch, err := range im.Batches(batchSize) {
		if err == nil {
			err = s.Scope(func() error {
				resident := batch.Upload(s)
				return f(toUnit(resident.pixels), resident.labels)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func toUnit(x *torch.Tensor) *torch.Tensor {
	if x.DType() == torch.Uint8 {
		return x.Session().Compute(func() *torch.Tensor { return x.To(torch.Float32).Div(255) })
	}
	return x
}
