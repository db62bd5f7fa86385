package picture

import (
	"errors"
	"image"
	"image/color"
	"slices"
)

// headerOf describes what one of Go's decoders will return.
func headerOf(config image.Config) Header {
	h := Header{Height: config.Height, Width: config.Width}
	if palette, ok := config.ColorModel.(color.Palette); ok {
		h.Grey = len(palette) > 0 && !slices.ContainsFunc(palette, func(c color.Color) bool {
			r, g, b := straight(c)
			return r != g || g != b
		})
	} else {
		h.DeepGrey = config.ColorModel == color.Gray16Model
		h.Grey = h.DeepGrey || config.ColorModel == color.GrayModel
	}
	return h
}

// planesOf returns the planes of what one of Go's decoders has returned.
func (h Header) planesOf(decoded image.Image, err error) ([]uint8, error) {
	if err != nil {
		return nil, err
	} else if decoded.Bounds() != image.Rect(0, 0, h.Width, h.Height) {
		return nil, errors.New("its size is not the one that it declares")
	}
	return h.sample(sampler(decoded)), nil
}

func (h Header) sample(at func(x, y int) (r, g, b uint8)) []uint8 {
	area, channels := h.Height*h.Width, 3
	if h.Grey {
		channels = 1
	}
	planes := make([]uint8, channels*area)
	for y := range h.Height {
		for x := range h.Width {
			if i := y*h.Width + x; h.Grey {
				planes[i], _, _ = at(x, y)
			} else {
				planes[i], planes[area+i], planes[2*area+i] = at(x, y)
			}
		}
	}
	return planes
}

// sampler returns the colours of an image, not multiplied by their opacity.
func sampler(decoded image.Image) func(x, y int) (r, g, b uint8) {
	switch m := decoded.(type) {
	case *image.RGBA:
		return func(x, y int) (r, g, b uint8) { return unmultiplied(m.RGBAAt(x, y)) }
	case *image.NRGBA:
		return func(x, y int) (r, g, b uint8) {
			c := m.NRGBAAt(x, y)
			return c.R, c.G, c.B
		}
	case *image.Gray:
		return func(x, y int) (r, g, b uint8) {
			c := m.GrayAt(x, y)
			return c.Y, c.Y, c.Y
		}
	case *image.Paletted:
		var colours [256][3]uint8 // An index past the palette is black.
		for i, c := range m.Palette {
			colours[i][0], colours[i][1], colours[i][2] = straight(c)
		}
		return func(x, y int) (r, g, b uint8) {
			c := colours[m.ColorIndexAt(x, y)]
			return c[0], c[1], c[2]
		}
	case *image.YCbCr:
		return lossyWebPSampler(m)
	case *image.NYCbCrA:
		return lossyWebPSampler(&m.YCbCr)
	}
	return func(x, y int) (r, g, b uint8) { return straight(decoded.At(x, y)) }
}

func straight(c color.Color) (r, g, b uint8) {
	switch c := c.(type) {
	case color.NRGBA:
		return c.R, c.G, c.B
	case color.NRGBA64:
		return uint8(c.R >> 8), uint8(c.G >> 8), uint8(c.B >> 8)
	}
	return unmultiplied(color.RGBAModel.Convert(c).(color.RGBA))
}

func unmultiplied(c color.RGBA) (r, g, b uint8) {
	switch c.A {
	case 255:
		return c.R, c.G, c.B
	case 0:
		return 0, 0, 0
	}
	divide := func(v uint8) uint8 { return uint8(min(255*int(v)/int(c.A), 255)) }
	return divide(c.R), divide(c.G), divide(c.B)
}
