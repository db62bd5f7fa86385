// Package picture decodes PNG and JPEG files into the values that Pillow's
// convert("RGB") gives, which are what torchvision's ImageFolder serves.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // for image.Decode
	_ "image/png"
	"io"
)

const (
	maxPixels = 64_000_000
	// maxRatio is the most pixels that a byte can hold: deflate's 1032 to 1, at a bit a pixel.
	maxRatio = 1032 * 8
)

// A Header is what a file says of its image before the pixels.
type Header struct {
	Height, Width int
	Grey          bool
}

// A Picture holds one plane if its file is grey, and otherwise three.
type Picture struct {
	Header
	Planes []uint8
	// DeepGrey marks 16-bit grey, the one departure from Pillow: that clips it
	// at 255 of 65535, while here it is scaled as 16-bit colour is.
	DeepGrey bool
}

// ReadHeader reads the start of a file.
func ReadHeader(r io.Reader) (Header, error) {
	content, _ := io.ReadAll(r)
	p, err := Decode(content)
	return p.Header, err
}

// Decode reads a PNG or JPEG file. Transparency is dropped, and EXIF rotation is not applied.
func Decode(content []byte) (Picture, error) {
	config, kind, err := image.DecodeConfig(bytes.NewReader(content))
	switch pixels := config.Width * config.Height; {
	case kind != "png" && kind != "jpeg":
		return Picture{}, errors.New("not a PNG or JPEG image; convert it or remove it")
	case err != nil:
		return Picture{}, unreadable(err)
	case pixels == 0 || pixels > maxRatio*len(content):
		return Picture{}, unreadable(fmt.Errorf("it declares %d×%d pixels in %d bytes", config.Height, config.Width, len(content)))
	case pixels > maxPixels:
		return Picture{}, fmt.Errorf("%d×%d is past the limit of %d million pixels; shrink it", config.Height, config.Width, maxPixels/1_000_000)
	}
	decoded, _, err := image.Decode(bytes.NewReader(content))
	if err != nil {
		return Picture{}, unreadable(err)
	}
	// Go's decoder makes colour of grey that has transparency, so ask the header.
	const pngColourType, colourBit = 25, 2
	grey := config.ColorModel == color.GrayModel || kind == "png" && content[pngColourType]&colourBit == 0
	p := Picture{Header: Header{config.Height, config.Width, grey}, DeepGrey: config.ColorModel == color.Gray16Model}
	area, at := p.Height*p.Width, sampler(decoded)
	p.Planes = make([]uint8, 3*area)
	for y := range p.Height {
		for x := range p.Width {
			i := y*p.Width + x
			p.Planes[i], p.Planes[area+i], p.Planes[2*area+i] = at(x, y)
		}
	}
	if grey {
		p.Planes = bytes.Clone(p.Planes[:area])
	}
	return p, nil
}

func unreadable(err error) error {
	return fmt.Errorf("cut short or corrupt (%w); replace it or remove it", err)
}

// sampler returns the colours of an image, not multiplied by their opacity.
func sampler(decoded image.Image) func(x, y int) (r, g, b uint8) {
	switch m := decoded.(type) {
	case *image.RGBA:
		return func(x, y int) (r, g, b uint8) {
			c := m.RGBAAt(x, y) // opaque, or it would be NRGBA
			return c.R, c.G, c.B
		}
	case *image.YCbCr:
		return func(x, y int) (r, g, b uint8) {
			return toRGB(m.Y[m.YOffset(x, y)], chroma(m, m.Cb, x, y), chroma(m, m.Cr, x, y))
		}
	}
	return func(x, y int) (r, g, b uint8) {
		switch c := decoded.At(x, y).(type) {
		case color.NRGBA:
			return c.R, c.G, c.B
		case color.NRGBA64:
			return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
		default:
			r, g, b, _ := c.RGBA()
			return uint8(r >> 8), uint8(g >> 8), uint8(b >> 8)
		}
	}
}
