package data

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/fault"
)

const (
	cacheBytes = 160 << 20 // CIFAR's training images fit.
	batchBytes = 8 << 20   // of the batches that no network sees
	maxThreads = 16        // Each holds a whole photograph.
)

// A Reader returns the image at a position in C×H×W order, as bytes or else as
// floats in [0,1]. Several goroutines call it at once, and none changes what it returns.
type Reader func(position int) (pixels []uint8, floats []float32, err error)

// A stream supplies the pixels of images that are not in memory.
type stream struct {
	read   Reader
	floats bool

	cache sync.Map     // of decoded images, by position
	room  atomic.Int64 // bytes that the cache may still take
}

// decoded is what a [Reader] returned.
type decoded struct {
	pixels []uint8
	floats []float32
	err    error
}

// Stream returns images with the shape, labels, targets and names of like, whose
// pixels come from read whenever they are needed. floats says whether it may return any.
func Stream(like *Images, floats bool, read Reader) *Images {
	return &Images{Shape: like.Shape, Labels: like.Labels, Targets: like.Targets, Names: like.Names, stream: &stream{read: read, floats: floats}}
}

// withCache lets a small selection of streamed images be decoded only once.
func (im *Images) withCache() *Images {
	im.stream.room.Store(cacheBytes)
	return im
}

// HasFloats reports whether any of the images may be floats.
func (im *Images) HasFloats() bool { return im.Floats != nil || im.stream != nil && im.stream.floats }

// Bytes is the most memory that the pixels take, once they are loaded.
func (im *Images) Bytes() int {
	if im.HasFloats() {
		return 4 * im.Len() * im.Shape.Size()
	}
	return im.Len() * im.Shape.Size()
}

// image returns the values of image i, and caches them if asked to.
func (im *Images) image(i int, keep bool) ([]uint8, []float32, error) {
	s := im.stream
	if s == nil {
		one := im.between(i, i+1)
		return one.Pixels, one.Floats, nil
	}
	if im.positions != nil {
		i = im.positions[i]
	}
	if cached, ok := s.cache.Load(i); ok {
		return cached.(decoded).pixels, cached.(decoded).floats, nil
	}
	pixels, floats, err := s.read(i)
	if err == nil && len(pixels)+len(floats) != im.Shape.Size() {
		err = fmt.Errorf("image %d has %d values, which do not make %v", i, len(pixels)+len(floats), im.Shape)
	}
	if err == nil && keep && s.room.Add(-int64(len(pixels)+4*len(floats))) >= 0 {
		s.cache.Store(i, decoded{pixels: pixels, floats: floats})
	}
	return pixels, floats, err
}

// At returns one image as floats in [0,1], which must not be changed.
func (im *Images) At(i int) ([]float32, error) {
	pixels, floats, err := im.image(i, false)
	return appendUnit(floats, pixels), err
}

func appendUnit(floats []float32, pixels []uint8) []float32 {
	floats = slices.Grow(floats, len(pixels))
	for _, v := range pixels {
		floats = append(floats, float32(v)/255)
	}
	return floats
}

// Batches yields the images in order, in memory, size at a time, and ends after an error.
// While one batch of streamed images is in use, other threads decode the next.
func (im *Images) Batches(size int) iter.Seq2[*Images, error] {
	return func(yield func(*Images, error) bool) {
		if size < 1 {
			yield(nil, fault.Newf("the batch size %d is not above zero", size))
			return
		}
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		next := im.begin(ctx, 0, size)
		for start := 0; start < im.Len(); start += size {
			batch, err := next()
			if err == nil {
				next = im.begin(ctx, start+size, size)
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// begin starts to read a batch, and returns a function that waits for it.
func (im *Images) begin(ctx context.Context, start, size int) func() (*Images, error) {
	start = min(start, im.Len())
	batch := im.between(start, start+min(size, im.Len()-start))
	if im.stream == nil {
		return func() (*Images, error) { return batch, nil }
	}
	all, keep := make([]decoded, batch.Len()), im.Bytes() <= cacheBytes
	var readers sync.WaitGroup
	var taken atomic.Int64
	for range min(len(all), runtime.GOMAXPROCS(0), maxThreads) {
		readers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(all) && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				all[i].pixels, all[i].floats, all[i].err = batch.image(i, keep)
			}
		})
	}
	return func() (*Images, error) {
		readers.Wait()
		loaded := batch.empty()
		for _, one := range all {
			if one.err != nil {
				return nil, one.err
			}
			loaded.add(one.pixels, one.floats)
		}
		return loaded, nil
	}
}

// empty returns the same images with no pixels yet.
func (im *Images) empty() *Images {
	return &Images{Shape: im.Shape, Labels: im.Labels, Targets: im.Targets, Names: im.Names}
}

// add appends values. All become floats as soon as some are.
func (im *Images) add(pixels []uint8, floats []float32) {
	total := im.Len() * im.Shape.Size()
	if floats == nil && im.Floats == nil {
		im.Pixels = append(slices.Grow(im.Pixels, total-len(im.Pixels)), pixels...)
		return
	}
	earlier := appendUnit(slices.Grow(im.Floats, total-len(im.Floats)), im.Pixels)
	im.Pixels, im.Floats = nil, append(appendUnit(earlier, pixels), floats...)
}

// scan calls f on the images in order, a few megabytes at a time.
func (im *Images) scan(ctx context.Context, f func(batch *Images)) error {
	for batch, err := range im.Batches(max(batchBytes/max(im.Shape.Size(), 1), maxThreads)) {
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return err
		}
		f(batch)
	}
	return nil
}

// Load returns the images with their Pixels or Floats in memory.
func (im *Images) Load(ctx context.Context) (*Images, error) {
	if im == nil || im.stream == nil {
		return im, nil
	}
	if im.Len()*im.Shape.Size() > layout.MaxBytes {
		return nil, fault.Newf("%d images of %v are past the limit of %d GiB in memory; stream them, or use fewer or smaller ones", im.Len(), im.Shape, layout.MaxBytes>>30)
	}
	loaded := im.empty()
	return loaded, im.scan(ctx, func(batch *Images) { loaded.add(batch.Pixels, batch.Floats) })
}
