// Package data reads image data sets, splits them as Wang and Farnia do, and
// serves their batches from the device.
package data

import (
	"fmt"
	"math"
)

// A Set is a labelled data set. A split that its files lack is nil.
type Set struct {
	Name        string   // a known set's name, or else the base name of its path
	Classes     []string // one name for each label
	Train, Test *Images
	Warnings    []string // reasons to doubt that the labels are as the user means them
}

// Shape is the size of one image.
type Shape struct{ Channels, Height, Width int }

// Size is the number of values in one image.
func (s Shape) Size() int { return s.Channels * s.Height * s.Width }

func (s Shape) String() string { return fmt.Sprintf("%d×%d×%d", s.Channels, s.Height, s.Width) }

// Images holds N labelled images in N×C×H×W order, as bytes or as floats.
type Images struct {
	Shape  Shape
	Pixels []uint8   // 0 to 255; nil if Floats is set
	Floats []float32 // 0 to 1, for images that bytes would round, such as adversarial ones
	Labels []int
}

// Len is the number of images.
func (im *Images) Len() int { return len(im.Labels) }

// First returns the first n images, sharing their memory, or all of them if n
// is 0 or there are fewer.
func (im *Images) First(n int) *Images {
	if n == 0 || n >= im.Len() {
		return im
	}
	return im.between(0, n)
}

func (im *Images) between(start, end int) *Images {
	part, size := &Images{Shape: im.Shape, Labels: im.Labels[start:end]}, im.Shape.Size()
	if im.Floats != nil {
		part.Floats = im.Floats[start*size : end*size]
	} else {
		part.Pixels = im.Pixels[start*size : end*size]
	}
	return part
}

// Select copies the images at the given positions.
func (im *Images) Select(positions []int) *Images {
	size := im.Shape.Size()
	return &Images{
		Shape:  im.Shape,
		Pixels: rows(im.Pixels, size, positions),
		Floats: rows(im.Floats, size, positions),
		Labels: rows(im.Labels, 1, positions),
	}
}

func rows[T any](values []T, size int, positions []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, 0, size*len(positions))
	for _, i := range positions {
		picked = append(picked, values[i*size:(i+1)*size]...)
	}
	return picked
}

// Stats describes images in pixel units, 0 to 1.
type Stats struct {
	Mean     []float64 `json:"mean"`      // μ, of each channel
	Std      []float64 `json:"std"`       // of each channel
	MeanNorm float64   `json:"mean_norm"` // E‖x − μ‖₂, which a relative ε is a share of
}

// Stats measures the images.
func (im *Images) Stats() Stats {
	if im.Floats != nil {
		return measure(im.Floats, im.Shape, 1)
	}
	return measure(im.Pixels, im.Shape, 255)
}

func measure[T uint8 | float32](values []T, shape Shape, white float64) Stats {
	area, n := shape.Height*shape.Width, len(values)/shape.Size()
	plane := func(i, c int) []T { return values[(i*shape.Channels+c)*area:][:area] }
	stats := Stats{Mean: make([]float64, shape.Channels), Std: make([]float64, shape.Channels)}
	for c := range shape.Channels {
		sum := 0.0
		for i := range n {
			for _, v := range plane(i, c) {
				sum += float64(v)
			}
		}
		stats.Mean[c] = sum / float64(n*area) / white
	}
	for i := range n {
		image := 0.0
		for c, mean := range stats.Mean {
			squares := 0.0
			for _, v := range plane(i, c) {
				d := float64(v) - mean*white
				squares += d * d
			}
			image += squares
			stats.Std[c] += squares
		}
		stats.MeanNorm += math.Sqrt(image) / white / float64(n)
	}
	for c, squares := range stats.Std {
		stats.Std[c] = math.Sqrt(squares/float64(n*area)) / white
	}
	return stats
}
