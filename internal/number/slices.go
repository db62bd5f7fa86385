package number

import "encoding/binary"

// Product multiplies values: of a shape, it is the number of elements.
func Product(values []int) int {
	n := 1
	for _, v := range values {
		n *= v
	}
	return n
}

// Real is any type of integer or floating-point number.
type Real interface {
	int | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | ~float64
}

// Convert gives each value another type.
func Convert[To, From Real](values []From) []To {
	converted := make([]To, len(values))
	for i, v := range values {
		converted[i] = To(v)
	}
	return converted
}

// Spread returns evenly spaced positions among n, and no more than most. The
// first so many would miss classes where images are in order of class.
func Spread(n, most int) []int {
	positions := make([]int, min(n, most))
	for i := range positions {
		positions[i] = i * n / len(positions)
	}
	return positions
}

// Volume is [Product] in a type that cannot overflow.
func Volume(shape []int) float64 {
	n := 1.0
	for _, length := range shape {
		n *= float64(length)
	}
	return n
}

// Decode reads as many little-endian values as raw holds. T must have a fixed size, as int does not.
func Decode[T Real](raw []byte) []T {
	values := make([]T, len(raw)/binary.Size(T(0)))
	_, _ = binary.Decode(raw, binary.LittleEndian, values) // raw is long enough
	return values
}
