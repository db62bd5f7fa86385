package experiments

import (
	"errors"
	"io"
	"os"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
)

// writeExamples stores clean images as x, attacked ones as x_adv and their
// labels as y, beside any further arrays.
func writeExamples(path string, clean, attacked *data.Images, more ...npz.Array) error {
	arrays := append([]npz.Array{imageArray("x", clean), imageArray("x_adv", attacked), intArray("y", clean.Labels)}, more...)
	return atomicfile.Write(path, func(w io.Writer) error { return npz.Write(w, arrays...) })
}

func imageArray(name string, im *data.Images) npz.Array {
	array := npz.Array{Name: name, Shape: []int{im.Len(), im.Shape.Channels, im.Shape.Height, im.Shape.Width}, Values: im.Pixels}
	if im.Floats != nil {
		array.Values = im.Floats
	}
	return array
}

func intArray(name string, values []int) npz.Array {
	return npz.Array{Name: name, Shape: []int{len(values)}, Values: number.Convert[int64](values)}
}

// asFloats returns the images as floats in [0,1].
func asFloats(im *data.Images) *data.Images {
	if im.Floats != nil {
		return im
	}
	floats := make([]float32, len(im.Pixels))
	for i, v := range im.Pixels {
		floats[i] = float32(v) / 255
	}
	return &data.Images{Shape: im.Shape, Floats: floats, Labels: im.Labels}
}

func readExamples(path string) (clean, attacked *data.Images, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, fault.In(path, err)
	}
	arrays, err := npz.Read(content)
	if err != nil {
		return nil, nil, fault.In(path, err)
	}
	labels, _ := arrays["y"].Values.([]int64)
	images := func(array npz.Array) *data.Images {
		if len(array.Shape) != 4 || array.Shape[0] != len(labels) {
			err = errors.New("it does not hold x, x_adv and y")
			return nil
		}
		im := &data.Images{Shape: data.Shape{Channels: array.Shape[1], Height: array.Shape[2], Width: array.Shape[3]}, Labels: number.Convert[int](labels)}
		im.Pixels, _ = array.Values.([]uint8)
		im.Floats, _ = array.Values.([]float32)
		return im
	}
	clean, attacked = images(arrays["x"]), images(arrays["x_adv"])
	return clean, attacked, fault.In(path, err)
}
