package npz

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/number"
)

// rowMajor reorders column-major values of width bytes each.
func rowMajor(raw []byte, shape []int, width int) []byte {
	shape = slices.DeleteFunc(slices.Clone(shape), func(length int) bool { return length == 1 })
	ordered := make([]byte, len(raw))
	for from := range len(raw) / width {
		to, rest := 0, from
		for _, length := range shape {
			to, rest = to*length+rest%length, rest/length
		}
		copy(ordered[to*width:], raw[from*width:][:width])
	}
	return ordered
}

var decoders = map[string]func(raw []byte) any{
	"u1": func(raw []byte) any { return raw },
	"b1": integers[uint8], "u2": integers[uint16], "u4": integers[uint32], "u8": integers[uint64],
	"i1": integers[int8], "i2": integers[int16], "i4": integers[int32], "i8": integers[int64],
	"f2": halves,
	"f4": func(raw []byte) any { return number.Decode[float32](raw) },
	"f8": func(raw []byte) any { return number.Decode[float64](raw) },
}

func integers[T number.Real](raw []byte) any { return number.Convert[int64](number.Decode[T](raw)) }

func halves(raw []byte) any {
	values := make([]float32, len(raw)/2)
	for i, half := range number.Decode[uint16](raw) {
		// Move the fields into place; scaling by 2^(127−15) then corrects the exponent's bias.
		bits := uint32(half&0x8000)<<16 | uint32(half&0x7fff)<<13
		if half&0x7c00 == 0x7c00 { // infinite, or not a number
			bits |= 0x7f800000
		}
		values[i] = math.Float32frombits(bits) * 0x1p112
	}
	return values
}
