package picture

import (
	"bytes"
	"image"
	"image/gif"
	"io"
)

var gifKind = kind{
	name:    "gif",
	matches: startsWith("GIF87a", "GIF89a"),
	header: func(content []byte) (Header, error) {
		config, err := gif.DecodeConfig(bytes.NewReader(content))
		if err != nil {
			return Header{}, err
		}
		_, ownPalette, err := gifFirstFrame(content)
		h := headerOf(config)
		h.Grey = h.Grey && !ownPalette
		return h, err
	},
	planes: gifPlanes,
}

const gifHasPalette = 0x80

// gifFirstFrame finds where the first frame's graphic control block is, or 0, and whether the frame has a palette.
func gifFirstFrame(content []byte) (control int, ownPalette bool, _ error) {
	const flags, extension, graphicControl, descriptorSize = 10, '!', 0xf9, 10
	at := 13
	if content[flags]&gifHasPalette != 0 {
		at += 6 << (content[flags] & 7)
	}
	for ; at+descriptorSize <= len(content); at++ {
		if content[at] != extension {
			return control, content[at+descriptorSize-1]&gifHasPalette != 0, nil
		} else if content[at+1] == graphicControl {
			control = at + 3
		}
		for at += 2; at < len(content) && content[at] != 0; {
			at += 1 + int(content[at])
		}
	}
	return 0, false, io.ErrUnexpectedEOF
}

func gifPlanes(content []byte, h Header) ([]uint8, error) {
	// Go's decoder blackens the transparent colour. Pillow keeps it, and fills the canvas with it.
	var fill uint8
	if control, _, _ := gifFirstFrame(content); control != 0 && content[control]&1 != 0 {
		content, fill = bytes.Clone(content), content[control+3]
		content[control] &^= 1
	}
	decoded, err := gif.Decode(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	frame := decoded.(*image.Paletted)
	canvas := &image.Paletted{
		Pix: bytes.Repeat([]byte{fill}, h.Height*h.Width), Stride: h.Width, Rect: image.Rect(0, 0, h.Width, h.Height), Palette: frame.Palette,
	}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		copy(canvas.Pix[canvas.PixOffset(frame.Rect.Min.X, y):], frame.Pix[frame.PixOffset(frame.Rect.Min.X, y):][:frame.Rect.Dx()])
	}
	return h.planesOf(canvas, nil)
}
