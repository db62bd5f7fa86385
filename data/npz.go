package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/progress"
)

var _ = register(format{name: "npz", single: regexp.MustCompile(`(?i)\.npz$`), read: readNPZ})

func readNPZ(ctx context.Context, in *input) (*Set, error) {
	set := &Set{}
	err := in.files[0].parse(func(content []byte) error {
		stored, err := npz.Read(content)
		if err != nil {
			return err
		}
		names, arrays := slices.Sorted(maps.Keys(stored)), map[string]npz.Array{}
		for _, name := range names {
			arrays[strings.ToLower(name)] = stored[name] // X_train is as common as x_train
		}
		if set.Train, err = npzSplit(arrays, "x_train", "y_train"); err != nil {
			return err
		}
		set.Test, err = npzSplit(arrays, "x_test", "y_test")
		if in.unsplit = err == nil && set.Train == nil && set.Test == nil; !in.unsplit {
			return err
		}
		x := "x"
		if _, ok := arrays["x_adv"]; ok {
			x = "x_adv"
			progress.Printf(ctx, "%s: reading the adversarial images, x_adv; an attack on them adds to the one that made them", in.files[0].path)
		}
		if set.Test, err = npzSplit(arrays, x, "y"); err == nil && set.Test == nil {
			return fmt.Errorf("it needs x_train and y_train, x_test and y_test, or x and y, and has %.40q", names[:min(len(names), 10)])
		}
		return err
	})
	if im := cmp.Or(set.Train, set.Test); err == nil && im.Pixels != nil && slices.Max(im.Pixels) == 1 {
		progress.Printf(ctx, "warning: %s: whole numbers run from 0 to 255, so these images of 0 and 1 are nearly black; if 1 is white, save them as floats", in.files[0].path)
	}
	return set, err
}

func npzSplit(arrays map[string]npz.Array, xName, yName string) (*Images, error) {
	x, hasX := arrays[xName]
	y, hasY := arrays[yName]
	if hasX != hasY {
		return nil, fmt.Errorf("it has only one of %s and %s; save both", xName, yName)
	}
	if !hasX {
		return nil, nil
	}
	im, err := arrayImages(x)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", x.Name, err)
	}
	if im.Labels, err = arrayLabels(y); err != nil {
		return nil, fmt.Errorf("%s: %w", y.Name, err)
	}
	if im.Len() != x.Shape[0] {
		return nil, fmt.Errorf("%s has %d labels for the %d images of %s", y.Name, im.Len(), x.Shape[0], x.Name)
	}
	return im, nil
}

var errNotNumbers = errors.New("not an array of numbers; convert it with astype")

func arrayImages(x npz.Array) (im *Images, err error) {
	im = &Images{}
	channelsLast := false
	isChannels := func(axis int) bool { return x.Shape[axis] == 1 || x.Shape[axis] == 3 }
	switch s := x.Shape; {
	case slices.Contains(s, 0):
		return nil, fmt.Errorf("the shape %v is empty", s)
	case len(s) == 3:
		im.Shape = Shape{1, s[1], s[2]}
	case len(s) != 4 || !isChannels(1) && !isChannels(3):
		return nil, fmt.Errorf("the shape %v is not N×H×W, N×C×H×W or N×H×W×C with 1 or 3 channels; reshape it", s)
	case !isChannels(3) || x.Name == "x_adv":
		im.Shape = Shape{s[1], s[2], s[3]}
	case !isChannels(1):
		im.Shape, channelsLast = Shape{s[3], s[1], s[2]}, true
	default:
		return nil, fmt.Errorf("the shape %v could have its channels first or last; pad the images", s)
	}
	switch values := x.Values.(type) {
	case []uint8:
		im.Pixels = values
	case []int64:
		im.Pixels, err = wholePixels(values)
	case []float32:
		im.Pixels, im.Floats, err = unitPixels(values)
	case []float64:
		im.Pixels, im.Floats, err = unitPixels(values)
	default:
		err = errNotNumbers
	}
	if channelsLast {
		im.Pixels, im.Floats = channelsFirst(im.Pixels, im.Shape), channelsFirst(im.Floats, im.Shape)
	}
	return im, err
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
	pixels, exact := make([]uint8, len(values)), true
	for i, v := range values {
		if v < 0 || v > 1 || math.IsNaN(float64(v)) {
			return nil, nil, fmt.Errorf("the value %v is outside [0,1]; save uint8, or floats divided by 255 and not normalised", v)
		}
		pixels[i] = uint8(math.Round(float64(v) * 255))
		exact = exact && float32(pixels[i])/255 == float32(v)
	}
	if exact {
		return pixels, nil, nil
	}
	floats := make([]float32, len(values))
	for i, v := range values {
		floats[i] = float32(v)
	}
	return nil, floats, nil
}

func channelsFirst[T any](values []T, shape Shape) []T {
	moved, size, area := slices.Clone(values), shape.Size(), shape.Height*shape.Width
	for image := 0; image < len(values); image += size {
		for c := range shape.Channels {
			for i := range area {
				moved[image+c*area+i] = values[image+i*shape.Channels+c]
			}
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
