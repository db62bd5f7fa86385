// Package picture decodes PNG and JPEG files into the values that Pillow's
// convert("RGB") gives, which are what torchvision's ImageFolder serves.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"

	"io"

	"github.com/advgap/advgap/data/internal/jpeg"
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

const pngSignature = "\x89PNG"

// ReadHeader reads no more of a file than it needs.
func ReadHeader(r io.Reader) (Header, error) {
	var start bytes.Buffer
	for more := int64(4 << 10); ; more *= 4 {
		_, end := io.CopyN(&start, r, more)
		if p, err := describe(start.Bytes()); end != nil || !errors.Is(err, io.ErrUnexpectedEOF) {
			return p.Header, err
		}
	}
}

// describe returns a picture with no planes. A file's kind is in its content, whatever its name.
func describe(content []byte) (p Picture, err error) {
	switch {
	case bytes.HasPrefix(content, []byte(jpeg.Signature)):
		var header jpeg.Header
		header, err = jpeg.ReadHeader(content)
		p.Header = Header{header.Height, header.Width, header.Components == 1}
	case bytes.HasPrefix(content, []byte(pngSignature)):
		// Go's decoder makes colour of grey that has transparency, so ask the file.
		const colourType, colourBit = 25, 2
		var config image.Config
		if config, err = png.DecodeConfig(bytes.NewReader(content)); err == nil {
			p = Picture{Header: Header{config.Height, config.Width, content[colourType]&colourBit == 0}, DeepGrey: config.ColorModel == color.Gray16Model}
		}
	default:
		return p, errors.New("not a PNG or JPEG image; convert it or remove it")
	}
	if err == nil && p.Height*p.Width == 0 {
		err = errors.New("it has no pixels")
	}
	return p, unreadable(err)
}

// Decode reads a PNG or JPEG file. Transparency is dropped, and EXIF rotation is not applied.
func Decode(content []byte) (Picture, error) {
	p, err := describe(content)
	switch pixels := p.Width * p.Height; {
	case err != nil:
		return p, err
	case pixels > maxRatio*len(content):
		return p, unreadable(fmt.Errorf("it declares %d×%d pixels in %d bytes", p.Height, p.Width, len(content)))
	case pixels > maxPixels:
		return p, fmt.Errorf("%d×%d is past the limit of %d million pixels; shrink it", p.Height, p.Width, maxPixels/1_000_000)
	case bytes.HasPrefix(content, []byte(jpeg.Signature)):
		p.Planes, err = jpeg.Decode(content)
	default:
		err = p.decodePNG(content)
	}
	return p, unreadable(err)
}

func (p *Picture) decodePNG(content []byte) error {
	decoded, err := png.Decode(bytes.NewReader(content))
	if err != nil {
		return err
	}
	area, at := p.Height*p.Width, sampler(decoded)
	p.Planes = make([]uint8, 3*area)
	for y := range p.Height {
		for x := range p.Width {
			i := y*p.Width + x
			p.Planes[i], p.Planes[area+i], p.Planes[2*area+i] = at(x, y)
		}
	}
	if p.Grey {
		p.Planes = bytes.Clone(p.Planes[:area])
	}
	return nil
}

func unreadable(err error) error {
	if err == nil || errors.Is(err, jpeg.ErrUnsupported) {
		return err
	}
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
	case *image.Gray:
		return func(x, y int) (r, g, b uint8) {
			c := m.GrayAt(x, y)
			return c.Y, c.Y, c.Y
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
