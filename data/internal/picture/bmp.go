package picture

import (
	"bytes"
	"errors"

	"golang.org/x/image/bmp"
)

var bmpKind = kind{
	name:    "bmp",
	matches: startsWith("BM"),
	ratio:   8,
	header: func(content []byte) (Header, error) {
		config, err := bmp.DecodeConfig(bytes.NewReader(content))
		if errors.Is(err, bmp.ErrUnsupported) {
			err = unsupported("a compressed, 16-bit or other rare kind of BMP file")
		}
		return headerOf(config), err
	},
	planes: func(content []byte, h Header) ([]uint8, error) {
		return h.planesOf(bmp.Decode(bytes.NewReader(content)))
	},
}
