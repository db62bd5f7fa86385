package picture

import (
	"bytes"
	"image"
	"io"

	"golang.org/x/image/riff"
	"golang.org/x/image/webp"
)

var webpKind = kind{
	name:    "webp",
	matches: func(start []byte) bool { return startsWith("RIFF")(start) && bytes.HasSuffix(start, []byte("WEBP")) },
	header: func(content []byte) (Header, error) {
		config, err := webp.DecodeConfig(bytes.NewReader(content))
		return headerOf(config), err
	},
	planes: func(content []byte, h Header) ([]uint8, error) {
		if webpChunk(content, "ANIM") != nil {
			return nil, unsupported("an animated WebP file")
		}
		return h.planesOf(webp.Decode(bytes.NewReader(content)))
	},
	metadata: func(content []byte) (exif, xmp []byte) { return webpChunk(content, "EXIF"), webpChunk(content, "XMP ") },
}

// webpChunk returns the first chunk of a name, or nil.
func webpChunk(content []byte, name string) []byte {
	_, chunks, err := riff.NewReader(bytes.NewReader(content))
	for err == nil {
		var id riff.FourCC
		var chunk io.Reader
		if id, _, chunk, err = chunks.Next(); err == nil && string(id[:]) == name {
			body, _ := io.ReadAll(chunk) // A file that is cut short is refused by its decoder.
			return body
		}
	}
	return nil
}

// lossyWebPSampler converts as libwebp does: it interpolates the chroma with the weights 9, 3, 3 and 1, and
// applies BT.601 for luma from 16 to 235, in fixed point. Go's own conversion is JPEG's, which has another range.
func lossyWebPSampler(m *image.YCbCr) func(x, y int) (r, g, b uint8) {
	neighbour := func(at, size int) int { return min(max(at/2+2*(at%2)-1, 0), (size-1)/2) }
	clip := func(v int) uint8 { return uint8(min(max(v>>6, 0), 255)) }
	return func(x, y int) (r, g, b uint8) {
		x0, x1, y0, y1 := x/2, neighbour(x, m.Rect.Dx()), y/2*m.CStride, neighbour(y, m.Rect.Dy())*m.CStride
		chroma := func(c []uint8) int {
			return (9*int(c[y0+x0]) + 3*int(c[y0+x1]) + 3*int(c[y1+x0]) + int(c[y1+x1]) + 8) >> 4
		}
		luma, u, v := int(m.Y[y*m.YStride+x])*19077>>8, chroma(m.Cb), chroma(m.Cr)
		return clip(luma + v*26149>>8 - 14234), clip(luma - u*6419>>8 - v*13320>>8 + 8708), clip(luma + u*33050>>8 - 17685)
	}
}
