package data

import (
	"bytes"
	"context"
	"fmt"

	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/data/internal/resample"
	"github.com/advgap/advgap/internal/progress"
)

// A pictureSet gathers PNG and JPEG files into the training split (0) and the test split (1).
type pictureSet struct {
	Options
	pixels        [2][][]uint8 // one plane or three for each image
	labels        [2][]int
	first         string // the image that set the size
	height, width int

	storedInColour, colourful, deepGrey bool
}

// add decodes an image, which is the first of pending that the split is sure to get.
func (set *pictureSet) add(split int, name string, content []byte, label, pending int) error {
	p, err := picture.Decode(content)
	if err != nil {
		return err
	}
	if set.Resize > 0 {
		p.Planes, p.Height, p.Width = resample.Planes(p.Planes, p.Height, p.Width, set.Resize), set.Resize, set.Resize
	}
	if set.first == "" {
		set.first, set.height, set.width = name, p.Height, p.Width
	}
	if p.Height != set.height || p.Width != set.width {
		return fmt.Errorf("images of mixed sizes: this is %d×%d and %s is %d×%d; %s", p.Height, p.Width, set.first, set.height, set.width, resizeAdvice)
	}
	if area := p.Height * p.Width; len(p.Planes) > area {
		set.storedInColour = true
		set.colourful = set.colourful || !bytes.Equal(p.Planes[area:], p.Planes[:2*area])
	}
	if err := set.shape().fits(len(set.labels[split])+pending, 1); err != nil {
		return err
	}
	set.deepGrey = set.deepGrey || p.DeepGrey
	set.pixels[split], set.labels[split] = append(set.pixels[split], p.Planes), append(set.labels[split], label)
	return nil
}

func (set *pictureSet) shape() Shape {
	if set.colourful || set.Channels == 3 || set.storedInColour && set.Channels != 1 {
		return Shape{3, set.height, set.width}
	}
	return Shape{1, set.height, set.width}
}

func (set *pictureSet) finish(ctx context.Context) (train, test *Images) {
	if set.deepGrey {
		progress.Printf(ctx, "16-bit grey images are scaled from 0–65535 here; torchvision's ImageFolder would clip them at 255")
	}
	shape, area := set.shape(), set.height*set.width
	var splits [2]*Images
	for split, labels := range set.labels {
		if labels == nil {
			continue
		}
		pixels := make([]uint8, 0, len(labels)*shape.Size())
		for _, planes := range set.pixels[split] {
			for c := range shape.Channels {
				pixels = append(pixels, planes[c*area%len(planes):][:area]...) // grey serves for each channel
			}
		}
		splits[split] = &Images{Shape: shape, Pixels: pixels, Labels: labels}
	}
	return splits[0], splits[1]
}
