package picture

import (
	"bytes"
	"regexp"
)

const exifPrefix = "Exif\x00\x00"

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

// DecodeUpright is [Decode] and then Pillow's ImageOps.exif_transpose.
func DecodeUpright(content []byte) (Picture, error) {
	p, err := Decode(content)
	if err != nil {
		return p, err
	}
	return p.rotated(orientation(content)), nil
}

// UprightHeader describes what [DecodeUpright] returns.
func UprightHeader(content []byte) (Header, error) {
	_, h, err := describe(content)
	if err != nil {
		return h, err
	}
	return h.rotated(orientation(content)), nil
}

// orientation returns an image file's EXIF orientation, or else its XMP one, or 0.
func orientation(content []byte) int {
	metadata := kindOf(content).metadata
	if metadata == nil {
		return 0
	}
	exif, xmp := metadata(content)
	if n := tiffTag(bytes.TrimPrefix(exif, []byte(exifPrefix)), tagOrientation); n != 0 {
		return n
	} else if match := xmpOrientation.FindSubmatch(xmp); match != nil {
		return int(match[1][0] - '0')
	}
	return 0
}

// rotations says how each orientation is undone: which stored axes are reversed, and whether they are then swapped.
var rotations = map[int]struct{ mirrorX, mirrorY, swap bool }{
	2: {true, false, false}, 3: {true, true, false}, 4: {false, true, false},
	5: {false, false, true}, 6: {false, true, true}, 7: {true, true, true}, 8: {true, false, true},
}

func (h Header) rotated(orientation int) Header {
	if rotations[orientation].swap {
		h.Height, h.Width = h.Width, h.Height
	}
	return h
}

func (p Picture) rotated(orientation int) Picture {
	how, needed := rotations[orientation]
	if !needed {
		return p
	}
	upright := Picture{p.Header.rotated(orientation), make([]uint8, len(p.Planes))}
	for i, v := range p.Planes {
		plane, y, x := i/(p.Height*p.Width), i/p.Width%p.Height, i%p.Width
		if how.mirrorX {
			x = p.Width - 1 - x
		}
		if how.mirrorY {
			y = p.Height - 1 - y
		}
		if how.swap {
			x, y = y, x
		}
		upright.Planes[(plane*upright.Height+y)*upright.Width+x] = v
	}
	return upright
}
