package experiments

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"iter"
	"os"
	"reflect"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/spool"
)

// imagesAtOnce is the size of the batches in which images are written.
const imagesAtOnce = 32

// A recording keeps images out of memory as they are made. They are all bytes, or all floats.
type recording struct {
	values spool.File
	floats bool
}

func (r *recording) add(batch *data.Images) error {
	if r.floats = batch.Floats != nil; r.floats {
		return binary.Write(&r.values, binary.LittleEndian, batch.Floats)
	}
	_, err := r.values.Write(batch.Pixels)
	return err
}

// images returns what was recorded, which has the shape, the labels and the names of like.
func (r *recording) images(like *data.Images) *data.Images {
	size := like.Shape.Size()
	return data.Stream(like, r.floats, func(i int) ([]uint8, []float32, error) {
		if r.floats {
			floats := make([]float32, size)
			return nil, floats, binary.Read(io.NewSectionReader(&r.values, int64(4*size*i), int64(4*size)), binary.LittleEndian, floats)
		}
		pixels := make([]uint8, size)
		_, err := r.values.ReadAt(pixels, int64(size*i))
		return pixels, nil, err
	})
}

// writeExamples stores clean images as x, attacked ones as x_adv and their
// labels as y, beside any further arrays.
func writeExamples(ctx context.Context, path string, clean, attacked *data.Images, more ...npz.Array) error {
	arrays := append([]npz.Array{imageArray(ctx, "x", clean), imageArray(ctx, "x_adv", attacked), intArray("y", clean.Labels)}, more...)
	return atomicfile.Write(path, func(w io.Writer) error { return npz.Write(w, arrays...) })
}

func imageArray(ctx context.Context, name string, im *data.Images) npz.Array {
	array := npz.Array{Name: name, Shape: []int{im.Len(), im.Shape.Channels, im.Shape.Height, im.Shape.Width}}
	if array.Values = parts(ctx, im, func(batch *data.Images) []uint8 { return batch.Pixels }); im.HasFloats() {
		array.Values = parts(ctx, im, unitValues)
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

// unitValues returns images that are in memory as floats in [0,1].
func unitValues(im *data.Images) []float32 {
	if im.Floats != nil {
		return im.Floats
	}
	floats := make([]float32, len(im.Pixels))
	for i, v := range im.Pixels {
		floats[i] = float32(v) / 255
	}
	return floats
}

// asFloats returns the images as floats in [0,1].
func asFloats(im *data.Images) *data.Images {
	return data.Stream(im, true, func(i int) ([]uint8, []float32, error) {
		floats, err := im.At(i)
		return nil, floats, err
	})
}

// readExamples streams what [writeExamples] stored.
func readExamples(path string) (clean, attacked *data.Images, err error) {
	arrays, err := openArchive(path)
	if err != nil {
		return nil, nil, fault.In(path, err)
	}
	x, xAdv, y := arrays["x"], arrays["x_adv"], arrays["y"]
	if x == nil || xAdv == nil || y == nil || len(x.Shape) != 4 || !slices.Equal(x.Shape, xAdv.Shape) || !slices.Equal(y.Shape, x.Shape[:1]) {
		return nil, nil, fault.Newf("%s: it does not hold x, x_adv and y", path)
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
	return stream(x), stream(xAdv), fault.In(path, err)
}

// openArchive leaves the file open until its arrays are collected.
func openArchive(path string) (map[string]*npz.Stored, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return npz.Open(io.NewSectionReader(file, 0, info.Size()))
}

// holdsExamples reports whether data is known to be adversarial examples: an archive whose x_adv is not its x, or a folder that advgap saved them in.
func holdsExamples(path string) bool {
	arrays, _ := openArchive(path)
	clean, attacked := arrays["x"], arrays["x_adv"]
	if attacked == nil {
		return guard.Examples.Wrote(path)
	} else if clean == nil || len(clean.Shape) == 0 || !slices.Equal(clean.Shape, attacked.Shape) {
		return true
	}
	return slices.ContainsFunc(number.Spread(clean.Shape[0], 256), func(i int) bool {
		before, _ := clean.Row(i) // Reading the data reports a failure.
		after, _ := attacked.Row(i)
		return !reflect.DeepEqual(before, after)
	})
}
