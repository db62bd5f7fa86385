package picture

import (
	"bytes"

	"github.com/advgap/advgap/data/internal/jpeg"
)

var jpegKind = kind{
	name:    "jpeg",
	version: 1,
	matches: startsWith(jpeg.Signature),
	ratio:   deflateRatio,
	header: func(content []byte) (Header, error) {
		h, err := jpeg.ReadHeader(content)
		return Header{Height: h.Height, Width: h.Width, Grey: h.Components == 1}, err
	},
	planes: func(content []byte, _ Header) ([]uint8, error) { return jpeg.Decode(content) },
	metadata: func(content []byte) (exif, xmp []byte) {
		for _, segment := range jpeg.Metadata(content) {
			if rest, ok := bytes.CutPrefix(segment, []byte(exifPrefix)); ok {
				exif = append(exif, rest...)
			} else if bytes.HasPrefix(segment, []byte("http://ns.adobe.com/xap/1.0/\x00")) {
				xmp = segment
			}
		}
		return exif, xmp
	},
}
