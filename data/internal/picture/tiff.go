package picture

import (
	"bytes"
	"encoding/binary"
	"errors"

	"golang.org/x/image/tiff"
)

// The TIFF tags that matter here.
const (
	tagBits        = 258
	tagCompression = 259
	tagFillOrder   = 266
	tagOrientation = 274
	tagSamples     = 277
	tagPlanar      = 284
	tagTileWidth   = 322
)

var isTIFF = startsWith("II*\x00", "MM\x00*")

var tiffKind = kind{
	name:    "tiff",
	matches: startsWith("II*\x00", "MM\x00*", "II+\x00", "MM\x00+"),
	header: func(content []byte) (Header, error) {
		if !isTIFF(content) {
			return Header{}, unsupported("a BigTIFF file")
		}
		config, err := tiff.DecodeConfig(bytes.NewReader(content))
		if err == nil {
			err = checkTIFFLayout(content, config.Width)
		}
		return headerOf(config).rotated(tiffTag(content, tagOrientation)), rareTIFF(err)
	},
	planes: func(content []byte, h Header) ([]uint8, error) {
		orientation := tiffTag(content, tagOrientation)
		stored := h.rotated(orientation)
		planes, err := stored.planesOf(tiff.Decode(bytes.NewReader(content)))
		return Picture{stored, planes}.rotated(orientation).Planes, rareTIFF(err)
	},
}

// checkTIFFLayout refuses the layouts that Go's decoder would misread.
func checkTIFFLayout(content []byte, width int) error {
	tag := func(number int) int { return tiffTag(content, number) }
	switch colour := tag(tagSamples) > 1; {
	case tag(tagPlanar) == 2 && colour:
		return tiff.UnsupportedError("separate planes")
	case tag(tagCompression) == 3 || tag(tagCompression) == 4 || tag(tagFillOrder) == 2:
		return tiff.UnsupportedError("fax coding")
	case tag(tagTileWidth) != 0 && width%tag(tagTileWidth) != 0 && (!colour || tag(tagBits) != 8):
		return tiff.UnsupportedError("padded tiles")
	}
	return nil
}

func rareTIFF(err error) error {
	if feature, ok := errors.AsType[tiff.UnsupportedError](err); ok {
		return unsupported("a rare kind of TIFF file (" + string(feature) + ")")
	}
	return err
}

// tiffTag returns the first value of a tag in the first directory of a TIFF file or an EXIF block, or 0.
func tiffTag(content []byte, tag int) int {
	if !isTIFF(content) {
		return 0
	}
	var order binary.ByteOrder = binary.LittleEndian
	if content[0] == 'M' {
		order = binary.BigEndian
	}
	read := func(at, size int) int {
		switch {
		case size == 2 && at+2 <= len(content):
			return int(order.Uint16(content[at:]))
		case size == 4 && at+4 <= len(content):
			return int(order.Uint32(content[at:]))
		}
		return 0
	}
	const short, long, entrySize = 3, 4, 12
	directory := read(4, 4)
	for i := range read(directory, 2) {
		if entry := directory + 2 + i*entrySize; read(entry, 2) == tag {
			size, at := map[int]int{short: 2, long: 4}[read(entry+2, 2)], entry+8
			if size*read(entry+4, 4) > 4 { // The values lie elsewhere.
				at = read(at, 4)
			}
			return read(at, size)
		}
	}
	return 0
}
