package examples

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
)

// imagesAtOnce is the size of the batches in which images are written.
const imagesAtOnce = 32

// write stores the clean images as x, the examples as x_adv and their labels as y, beside any further arrays.
func (s Set) write(ctx context.Context, path string, more ...npz.Array) error {
	arrays := append([]npz.Array{imageArray(ctx, "x", s.Clean), imageArray(ctx, "x_adv", s.Attacked), intArray("y", s.Clean.Labels)}, more...)
	return atomicfile.Write(path, func(w io.Writer) error { return npz.Write(w, arrays...) })
}

func imageArray(ctx context.Context, name string, im *data.Images) npz.Array {
	array := npz.Array{Name: name, Shape: []int{im.Len(), im.Shape.Channels, im.Shape.Height, im.Shape.Width}}
	if array.Values = parts(ctx, im, func(batch *data.Images) []uint8 { return batch.Pixels }); im.HasFloats() {
		array.Values = parts(ctx, asFloats(im), func(batch *data.Images) []float32 { return batch.Floats }) // A batch may be bytes.
	}
	return array
}

// parts yields some values of each batch.
func parts[T any](ctx context.Context, im *data.Images, values func(batch *data.Images) []T) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for batch, err := range im.Batches(imagesAtOnce) {
			if err = cmp.Or(ctx.Err(), err); err != nil {
				yield(nil, err)
				return
			}
			if !yield(values(batch), nil) {
				return
			}
		}
	}
}

func intArray(name string, values []int) npz.Array {
	return npz.Array{Name: name, Shape: []int{len(values)}, Values: number.Convert[int64](values)}
}

// asFloats returns the images as floats in [0,1].
func asFloats(im *data.Images) *data.Images {
	return data.Stream(im, true, func(i int) ([]uint8, []float32, error) {
		floats, err := im.At(i)
		return nil, floats, err
	})
}

// read streams what [Set.write] stored.
func read(path string) (Set, error) {
	arrays, err := npz.OpenFile(path)
	if err != nil {
		return Set{}, fault.In(path, err)
	}
	x, xAdv, y := arrays["x"], arrays["x_adv"], arrays["y"]
	if x == nil || xAdv == nil || y == nil || len(x.Shape) != 4 || !slices.Equal(x.Shape, xAdv.Shape) || !slices.Equal(y.Shape, x.Shape[:1]) {
		return Set{}, fault.Newf("%s: it does not hold x, x_adv and y", path)
	}
	stored, err := y.All()
	labels, _ := stored.Values.([]int64)
	like := &data.Images{Shape: data.Shape{Channels: x.Shape[1], Height: x.Shape[2], Width: x.Shape[3]}, Labels: number.Convert[int](labels)}
	stream := func(array *npz.Stored) *data.Images {
		return data.Stream(like, array.IsFloats(), func(i int) ([]uint8, []float32, error) {
			row, err := array.Row(i)
			pixels, _ := row.([]uint8)
			floats, _ := row.([]float32)
			return pixels, floats, fault.In(path, err)
		})
	}
	return Set{stream(x), stream(xAdv)}, fault.In(path, err)
}
