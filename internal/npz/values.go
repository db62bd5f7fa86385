package npz

import (
	"encoding/binary"
	"math"
	"slices"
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
	"f4": func(raw []byte) any { return stored[float32](raw) },
	"f8": func(raw []byte) any { return stored[float64](raw) },
}

func stored[T any](raw []byte) []T {
	values := make([]T, len(raw)/binary.Size(new(T)))
	_, _ = binary.Decode(raw, binary.LittleEndian, values) // raw is long enough
	return values
}

func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](raw []byte) any {
	narrow := stored[T](raw)
	wide := make([]int64, len(narrow))
	for i, v := range narrow {
		wide[i] = int64(v)
	}
	return wide
}

func halves(raw []byte) any {
	values := make([]float32, len(raw)/2)
	for i, half := range stored[uint16](raw) {
		// Move the fields into place; scaling by 2^(127−15) then corrects the exponent's bias.
		bits := uint32(half&0x8000)<<16 | uint32(half&0x7fff)<<13
		if half&0x7c00 == 0x7c00 { // infinite, or not a number
			bits |= 0x7f800000
		}
		values[i] = math.Float32frombits(bits) * 0x1p112
	}
	return values
}
