package picture

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"
)

var netpbmKind = kind{
	name:    "netpbm",
	matches: regexp.MustCompile(`^P[1-6]\s`).Match,
	ratio:   8,
	header: func(content []byte) (Header, error) {
		f, err := openNetpbm(content)
		return f.Header, err
	},
	planes: func(content []byte, _ Header) ([]uint8, error) {
		f, _ := openNetpbm(content) // The header has been read once.
		planes := f.sample(f.pixel)
		return planes, f.err
	},
}

// A netpbm is a PBM, PGM or PPM file, whose pixels are read in order.
type netpbm struct {
	Header
	plain, bitmap bool // whether the values are text, and whether they are bits
	maximum       int
	rest          []byte
	bits          byte // of the byte that a bitmap's pixel is in
	err           error
}

func openNetpbm(content []byte) (*netpbm, error) {
	kind := content[1] - '1'
	f := &netpbm{plain: kind < 3, bitmap: kind%3 == 0, maximum: 1, rest: content[2:]}
	const digits = 10
	f.Width, f.Height, f.Grey = f.number(digits), f.number(digits), kind%3 != 2
	if !f.bitmap {
		f.maximum = f.number(digits)
	}
	f.DeepGrey = f.Grey && f.maximum > math.MaxUint8
	if f.take(); f.maximum < 1 || f.maximum > math.MaxUint16 {
		f.fail(errors.New("bad maximum value"))
	}
	return f, f.err
}

func (f *netpbm) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *netpbm) take() byte {
	if len(f.rest) == 0 {
		f.fail(io.ErrUnexpectedEOF)
		return 0
	}
	b := f.rest[0]
	f.rest = f.rest[1:]
	return b
}

// number reads up to so many digits, after any space and comments.
func (f *netpbm) number(digits int) int {
	for f.rest = bytes.TrimLeft(f.rest, " \t\r\n"); bytes.HasPrefix(f.rest, []byte("#")); f.rest = bytes.TrimLeft(f.rest, " \t\r\n") {
		f.rest = bytes.TrimLeftFunc(f.rest, func(r rune) bool { return r != '\r' && r != '\n' })
	}
	text := f.rest[:min(digits, len(f.rest))]
	text = text[:len(text)-len(bytes.TrimLeft(text, "0123456789"))]
	f.rest = f.rest[len(text):]
	n, err := strconv.Atoi(string(text))
	if err != nil {
		f.fail(errors.New("a number is missing"))
	}
	return n
}

func (f *netpbm) pixel(x, _ int) (r, g, b uint8) {
	if r = f.value(x); f.Grey {
		return r, r, r
	}
	return r, f.value(x), f.value(x)
}

func (f *netpbm) value(x int) uint8 {
	var v int
	switch {
	case f.bitmap && f.plain: // In a bitmap, 1 is black.
		v = 1 - min(f.number(1), 1)
	case f.bitmap:
		if x%8 == 0 {
			f.bits = f.take()
		}
		v = 1 - int(f.bits>>(7-x%8)&1)
	case f.plain:
		v = f.number(10)
	case f.maximum > math.MaxUint8:
		v = int(f.take())<<8 | int(f.take())
	default:
		v = int(f.take())
	}
	share := min(float64(v)/float64(f.maximum), 1)
	if f.DeepGrey {
		return uint8(int(math.RoundToEven(share*math.MaxUint16)) >> 8)
	}
	return uint8(math.RoundToEven(share * math.MaxUint8))
}
