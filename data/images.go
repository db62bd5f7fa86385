// Package data reads image data sets, splits them as Wang and Farnia do, and
// serves them batch by batch, from memory or from their files.
package data

import (
	"fmt"
	"slices"
)

// A Set is a labelled data set. A split that its files lack is nil.
type Set struct {
	Name        string   // a known set's name, or else the base name of its path
	Classes     []string // one name for each label
	Train, Test *Images
	Unsplit     bool     // whether its files name no splits, so that any are of [Options.Training]'s making
	Warnings    []string // reasons to doubt that the images and labels are as the user means them

	Preprocessing Preprocessing // that the images get as they are read
}

// Shape is the size of one image.
type Shape struct{ Channels, Height, Width int }

// Size is the number of values in one image.
func (s Shape) Size() int { return s.Channels * s.Height * s.Width }

func (s Shape) String() string { return fmt.Sprintf("%d×%d×%d", s.Channels, s.Height, s.Width) }

// Images holds N labelled images in N×C×H×W order, as bytes or as floats. Streamed
// images have neither: [Images.Each], [Images.Batches] and [Images.Load] read their pixels.
type Images struct {
	Shape  Shape
	Pixels []uint8   // 0 to 255; nil if Floats is set
	Floats []float32 // 0 to 1, for images that bytes would round, such as adversarial ones
	Labels []int

	Targets []int    // the class for a targeted attack to aim at, where the data gives one for each image
	Names   []string // each image's file, where it has one: CLASS/NAME in class folders, and its path below images/ in a table

	stream    *stream
	positions []int // of the images in the stream; nil means the first so many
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
	size := im.Shape.Size()
	part := &Images{
		Shape: im.Shape, Pixels: span(im.Pixels, start*size, end*size), Floats: span(im.Floats, start*size, end*size),
		Labels: im.Labels[start:end], Targets: span(im.Targets, start, end), Names: span(im.Names, start, end),
		stream: im.stream, positions: span(im.positions, start, end),
	}
	if im.stream != nil && im.positions == nil && start > 0 {
		for i := start; i < end; i++ {
			part.positions = append(part.positions, i)
		}
	}
	return part
}

func span[T any](values []T, start, end int) []T {
	if values == nil {
		return nil
	}
	return values[start:end]
}

// Select copies the images at the given positions. Streamed ones stay in their files.
func (im *Images) Select(positions []int) *Images {
	size := im.Shape.Size()
	picked := &Images{
		Shape: im.Shape, Pixels: rows(im.Pixels, size, positions), Floats: rows(im.Floats, size, positions),
		Labels: rows(im.Labels, 1, positions), Targets: rows(im.Targets, 1, positions), Names: rows(im.Names, 1, positions),
		stream: im.stream, positions: rows(im.positions, 1, positions),
	}
	if im.stream != nil && im.positions == nil {
		picked.positions = slices.Clone(positions)
	}
	return picked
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
