package number

// Product multiplies values: of a shape, it is the number of elements.
func Product(values []int) int {
	n := 1
	for _, v := range values {
		n *= v
	}
	return n
}

// Convert gives each value another type.
func Convert[To, From int | int64 | uint64 | float32 | ~float64](values []From) []To {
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
