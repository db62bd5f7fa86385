package data

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/mat"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/number"
)

var _ = register(format{
	Format: &layout.Format{Name: "svhn-mat", Member: regexp.MustCompile(`^(train|test)_32x32\.mat$`), Single: regexp.MustCompile(`(?i)\.mat$`)},
	read:   readSVHN,
})

func readSVHN(_ context.Context, in *input) (*Set, error) {
	set := &Set{Classes: datasets.Numbered(10)}
	for _, f := range in.Files {
		split := &set.Test
		if f.Name == "train_32x32.mat" {
			split = &set.Train
		}
		if !in.Unsplit {
			set.Name = "svhn"
		}
		if err := f.Parse(func(content []byte) (err error) {
			*split, err = svhnImages(content)
			return err
		}); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func svhnImages(content []byte) (*Images, error) {
	matrices, err := mat.Read(content, layout.MaxBytes)
	if err != nil {
		return nil, err
	}
	x, y := matrices["X"], matrices["y"]
	if len(x.Bytes) == 0 || len(x.Shape) < 3 || len(x.Shape) > 4 || y.Shape == nil {
		return nil, errors.New("cut short, or not SVHN's cropped digits: it needs X (uint8, H×W×C×N) and y")
	}
	height, width := x.Shape[0], x.Shape[1]
	im := &Images{Shape: Shape{x.Shape[2], height, width}, Pixels: make([]uint8, len(x.Bytes))}
	y.Numbers = append(y.Numbers, number.Convert[float64](y.Bytes)...)
	if n := len(x.Bytes) / im.Shape.Size(); len(y.Numbers) != n {
		return nil, fmt.Errorf("y has %d labels for the %d images of X", len(y.Numbers), n)
	}
	for i, label := range y.Numbers {
		if label == 10 { // the digit 0
			y.Numbers[i] = 0
		}
	}
	for plane := 0; plane < len(x.Bytes); plane += height * width {
		for row := range height {
			for column := range width {
				im.Pixels[plane+row*width+column] = x.Bytes[plane+column*height+row]
			}
		}
	}
	im.Labels, err = toLabels(y.Numbers, datasets.Numbered(10))
	return im, err
}
