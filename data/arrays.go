package data

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/npz"
)

var errNotNumbers = errors.New("not an array of numbers; convert it with astype")

// arrayShape finds the shape of one image in that of an array.
func arrayShape(x *npz.Stored) (_ Shape, channelsLast bool, _ error) {
	isChannels := func(axis int) bool { return x.Shape[axis] == 1 || x.Shape[axis] == 3 }
	switch s := x.Shape; {
	case slices.Contains(s, 0):
		return Shape{}, false, fmt.Errorf("the shape %v is empty", s)
	case len(s) == 3:
		return Shape{1, s[1], s[2]}, false, nil
	case len(s) != 4 || !isChannels(1) && !isChannels(3):
		return Shape{}, false, fmt.Errorf("the shape %v is not N×H×W, N×C×H×W or N×H×W×C with 1 or 3 channels; reshape it", s)
	case !isChannels(3) || x.Name == "x_adv" && isChannels(1):
		return Shape{s[1], s[2], s[3]}, false, nil
	case !isChannels(1):
		return Shape{s[3], s[1], s[2]}, true, nil
	}
	return Shape{}, false, fmt.Errorf("the shape %v could have its channels first or last; pad the images", x.Shape)
}

func arrayImages(x storedArray) (*Images, error) {
	shape, channelsLast, err := arrayShape(x.Stored)
	switch {
	case err != nil:
		return nil, err
	case !x.IsNumbers():
		return nil, errNotNumbers
	case x.Shape[0] > maxImages || shape.Height*shape.Width > maxPixels:
		return nil, fmt.Errorf("the shape %v is past the limits of %d images and %d pixels each", x.Shape, maxImages, maxPixels)
	}
	return Stream(&Images{Shape: shape}, x.IsFloats(), func(i int) (pixels []uint8, floats []float32, err error) {
		row, err := x.Row(i)
		switch values := row.(type) {
		case []uint8:
			pixels = values
		case []int64:
			pixels, err = wholePixels(values)
		case []float32:
			pixels, floats, err = unitPixels(values)
		case []float64:
			pixels, floats, err = unitPixels(values)
		default:
			return nil, nil, x.file.Blame(err)
		}
		if channelsLast {
			pixels, floats = channelsFirst(pixels, shape), channelsFirst(floats, shape)
		}
		return pixels, floats, x.blame(err)
	}), nil
}

func wholePixels(values []int64) ([]uint8, error) {
	pixels := make([]uint8, len(values))
	for i, v := range values {
		if pixels[i] = uint8(v); int64(pixels[i]) != v {
			return nil, fmt.Errorf("the value %d is outside 0 to 255; save uint8, or floats in [0,1]", v)
		}
	}
	return pixels, nil
}

// unitPixels returns bytes if those lose nothing, and otherwise floats.
func unitPixels[T float32 | float64](values []T) ([]uint8, []float32, error) {
	const rounding = 1e-5 // that undoing a normalisation, say, may leave beyond [0,1]
	pixels, floats, exact := make([]uint8, len(values)), make([]float32, len(values)), true
	for i, v := range values {
		if !(v >= -rounding && v <= 1+rounding) {
			return nil, nil, fmt.Errorf("the value %v is outside [0,1]; save uint8, or floats divided by 255 and not normalised", v)
		}
		floats[i] = float32(min(max(v, 0), 1))
		pixels[i] = uint8(floats[i]*255 + 0.5)
		exact = exact && float32(pixels[i])/255 == floats[i]
	}
	if exact {
		return pixels, nil, nil
	}
	return nil, floats, nil
}

func channelsFirst[T any](values []T, shape Shape) []T {
	moved, area := slices.Clone(values), len(values)/shape.Channels
	for c := range shape.Channels {
		for i := range area {
			moved[c*area+i] = values[i*shape.Channels+c]
		}
	}
	return moved
}

func arrayLabels(y npz.Array) ([]int, error) {
	switch values := y.Values.(type) {
	case []uint8:
		return shapedLabels(values, y.Shape)
	case []int64:
		return shapedLabels(values, y.Shape)
	case []float32:
		return shapedLabels(values, y.Shape)
	case []float64:
		return shapedLabels(values, y.Shape)
	}
	return nil, errNotNumbers
}

// shapedLabels reads a vector, a column, or one-hot rows.
func shapedLabels[T uint8 | int64 | float32 | float64](values []T, shape []int) ([]int, error) {
	if len(shape) == 1 || len(shape) == 2 && shape[1] <= 1 {
		return toLabels(values, nil)
	}
	if len(shape) != 2 {
		return nil, fmt.Errorf("the shape %v is not one label for each image", shape)
	}
	var hot []int64
	for row := range slices.Chunk(values, shape[1]) {
		label, nonZero := slices.Index(row, 1), func(v T) bool { return v != 0 }
		if label < 0 || slices.ContainsFunc(row[:label], nonZero) || slices.ContainsFunc(row[label+1:], nonZero) {
			return nil, fmt.Errorf("row %d is not one-hot; save one label for each image", len(hot))
		}
		hot = append(hot, int64(label))
	}
	return toLabels(hot, nil)
}
