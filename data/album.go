package data

import (
	"bytes"
	"context"
	"fmt"

	"github.com/advgap/advgap/internal/picture"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/resample"
)

// An album gathers PNG and JPEG files into the training split (0) and the test split (1).
type album struct {
	Options
	pixels        [2][][]uint8 // one plane or three for each image
	labels        [2][]int
	first         string // the image that set the size
	height, width int

	storedInColour, colourful, deepGrey bool
}

// add decodes an image, which is the first of pending that the split is sure to get.
func (a *album) add(split int, name string, content []byte, label, pending int) error {
	p, err := picture.Decode(content)
	if err != nil {
		return err
	}
	if a.Resize > 0 {
		p.Planes, p.Height, p.Width = resample.Planes(p.Planes, p.Height, p.Width, a.Resize), a.Resize, a.Resize
	}
	if a.first == "" {
		a.first, a.height, a.width = name, p.Height, p.Width
	}
	if p.Height != a.height || p.Width != a.width {
		return fmt.Errorf("images of mixed sizes: this is %d×%d and %s is %d×%d; %s", p.Height, p.Width, a.first, a.height, a.width, resizeAdvice)
	}
	if area := p.Height * p.Width; len(p.Planes) > area {
		a.storedInColour = true
		a.colourful = a.colourful || !bytes.Equal(p.Planes[area:], p.Planes[:2*area])
	}
	if err := a.shape().fits(len(a.labels[split])+pending, 1); err != nil {
		return err
	}
	a.deepGrey = a.deepGrey || p.DeepGrey
	a.pixels[split], a.labels[split] = append(a.pixels[split], p.Planes), append(a.labels[split], label)
	return nil
}

func (a *album) shape() Shape {
	if a.colourful || a.Channels == 3 || a.storedInColour && a.Channels != 1 {
		return Shape{3, a.height, a.width}
	}
	return Shape{1, a.height, a.width}
}

func (a *album) finish(ctx context.Context) (train, test *Images) {
	if a.deepGrey {
		progress.Printf(ctx, "16-bit grey images are scaled from 0–65535 here; torchvision's ImageFolder would clip them at 255")
	}
	shape, area := a.shape(), a.height*a.width
	var splits [2]*Images
	for split, labels := range a.labels {
		if labels == nil {
			continue
		}
		pixels := make([]uint8, 0, len(labels)*shape.Size())
		for _, planes := range a.pixels[split] {
			for c := range shape.Channels {
				pixels = append(pixels, planes[c*area%len(planes):][:area]...) // grey serves for each channel
			}
		}
		splits[split] = &Images{Shape: shape, Pixels: pixels, Labels: labels}
	}
	return splits[0], splits[1]
}
