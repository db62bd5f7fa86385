// Package picture decodes image files into the values that Pillow's
// convert("RGB") gives, which are what torchvision's ImageFolder serves.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/advgap/advgap/data/internal/jpeg"
)

const (
	maxPixels = 178_956_970 // as in Pillow
	// largePixels is the size from which images are decoded one at a time, as each takes hundreds of megabytes.
	largePixels = 32_000_000
	// deflateRatio is the most pixels that a byte can hold: deflate's 1032 to 1, at a bit a pixel.
	deflateRatio = 1032 * 8
)

// A Header is what a file says of its image before the pixels.
type Header struct {
	Height, Width int
	Grey          bool
	// DeepGrey marks 16-bit grey, the one departure from Pillow: that clips it
	// at 255 of 65535, while here it is scaled as 16-bit colour is.
	DeepGrey bool
}

// A Picture holds one plane if its file is grey, and otherwise three.
type Picture struct {
	Header
	Planes []uint8
}

// A kind is a file format. A file's kind is in its content, whatever its name.
type kind struct {
	name    string
	version int // of its decoder; raise it when the same file gives other pixels
	matches func(start []byte) bool
	ratio   int // the most pixels that a byte can hold, or 0 if there is no such bound
	header  func(content []byte) (Header, error)
	planes  func(content []byte, h Header) ([]uint8, error)
	// metadata returns the file's EXIF and XMP blocks. It may be nil.
	metadata func(content []byte) (exif, xmp []byte)
}

var kinds = []kind{jpegKind, pngKind, webpKind, gifKind, bmpKind, tiffKind, netpbmKind}

// Kinds names the formats that are read, for messages.
const Kinds = "PNG, JPEG, WebP, GIF, BMP, TIFF or PPM"

// SignatureSize is the number of bytes that tell a file's kind.
const SignatureSize = 12

func startsWith(signatures ...string) func([]byte) bool {
	return func(start []byte) bool {
		return slices.ContainsFunc(signatures, func(s string) bool { return bytes.HasPrefix(start, []byte(s)) })
	}
}

func kindOf(content []byte) *kind {
	start := content[:min(len(content), SignatureSize)]
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.matches(start) }); i >= 0 {
		return &kinds[i]
	}
	return nil
}

func (k *kind) decoder() string {
	if k == nil || k.version == 0 {
		return ""
	}
	return fmt.Sprint(k.name, " ", k.version)
}

// Decoder names the decoder of a file that starts so, with its version. It is "" for a first version, and for no image.
func Decoder(start []byte) string { return kindOf(start).decoder() }

// Decoders is [Decoder] for a file of any kind.
func Decoders() (all string) {
	for _, k := range kinds {
		all += k.decoder()
	}
	return all
}

// ReadHeader reads no more of a file than it needs.
func ReadHeader(r io.Reader) (Header, error) {
	var start bytes.Buffer
	for more := int64(4 << 10); ; more *= 4 {
		_, end := io.CopyN(&start, r, more)
		if k, h, err := describe(start.Bytes()); end != nil || err == nil || k == nil {
			return h, err
		}
	}
}

func describe(content []byte) (*kind, Header, error) {
	k := kindOf(content)
	if k == nil {
		return nil, Header{}, errors.New("not a " + Kinds + " image; convert it or remove it")
	}
	h, err := k.header(content)
	switch {
	case err != nil:
	case min(h.Height, h.Width) < 1:
		err = errors.New("it has no pixels")
	case h.Height > maxPixels/h.Width:
		return k, h, fmt.Errorf("%d×%d is past the limit of %d pixels; shrink it", h.Height, h.Width, maxPixels)
	}
	return k, h, unreadable(err)
}

var decodingLarge sync.Mutex

// Decode reads an image file, or its first frame. Transparency is dropped, and
// EXIF rotation is not applied, except that Pillow does apply a TIFF file's.
func Decode(content []byte) (Picture, error) {
	k, h, err := describe(content)
	switch pixels := h.Width * h.Height; {
	case err != nil:
		return Picture{}, err
	case k.ratio != 0 && pixels > k.ratio*len(content):
		return Picture{}, unreadable(fmt.Errorf("it declares %d×%d pixels in %d bytes", h.Height, h.Width, len(content)))
	case pixels > largePixels:
		decodingLarge.Lock()
		defer decodingLarge.Unlock()
	}
	planes, err := k.planes(content, h)
	return Picture{h, planes}, unreadable(err)
}

// An unsupported file is valid, but of a rare kind.
type unsupported string

func (u unsupported) Error() string { return string(u) + ", which is not read; convert it to PNG" }

func unreadable(err error) error {
	if err == nil || errors.Is(err, jpeg.ErrUnsupported) || errors.As(err, new(unsupported)) {
		return err
	}
	return fmt.Errorf("cut short or corrupt (%w); replace it or remove it", err)
}
