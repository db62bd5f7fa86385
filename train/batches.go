package train

import (
	"context"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/torch"
)

// residentBytes is the size up to which streamed images are decoded once and kept on the device.
var residentBytes = 256 << 20

// batches calls f on the training images in the given order, each batch in a scope of its own, until f fails.
type batches func(order *torch.Tensor, f func(x, y *torch.Tensor) error) error

// newBatches serves images from the device if they are few or in memory already, and otherwise
// from their files. The batches are the same either way.
func newBatches(ctx context.Context, s *torch.Session, images *data.Images, size int) (batches, error) {
	if images.Pixels == nil && images.Floats == nil && images.Bytes() > residentBytes {
		return func(order *torch.Tensor, f func(x, y *torch.Tensor) error) error {
			return images.Select(torch.Values[int](order)).Each(s, size, f)
		}, nil
	}
	loaded, err := images.Load(ctx)
	if err != nil {
		return nil, err
	}
	resident := loaded.Upload(s)
	return func(order *torch.Tensor, f func(x, y *torch.Tensor) error) (err error) {
		for start := 0; start < order.Len() && err == nil; start += size {
			s.Do(func() { err = f(resident.Batch(order.Slice(0, start, start+size))) })
		}
		return err
	}, nil
}

// batches serves the run's images. Any extra ones are drawn at random, and follow a batch's own in the recipe's proportion.
func (t *trainer) batches(ctx context.Context) (batches, error) {
	s, whole := t.session, t.BatchSize-t.extraCount()
	own, err := newBatches(ctx, s, t.Images, whole)
	if err != nil || t.Extra == nil {
		return own, err
	}
	extra, err := newBatches(ctx, s, t.Extra, t.BatchSize)
	return func(order *torch.Tensor, f func(x, y *torch.Tensor) error) error {
		return own(order, func(x, y *torch.Tensor) error {
			drawn := s.RandInt(t.Extra.Len(), (y.Len()*t.extraCount()+whole-1)/whole)
			return extra(drawn, func(moreX, moreY *torch.Tensor) error { return f(torch.Cat(0, x, moreX), torch.Cat(0, y, moreY)) })
		})
	}, err
}
