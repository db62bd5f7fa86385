package picture

import "image"

// chroma interpolates a subsampled plane as libjpeg does, weighing the nearer
// sample 3 to 1 against the next. Go's own image takes the nearest alone, which
// is off by tens of levels at a coloured edge.
func chroma(m *image.YCbCr, plane []uint8, x, y int) uint8 {
	at := func(x, y int) int { return int(plane[m.COffset(x, y)]) }
	nextX, nextY := neighbour(x, m.Rect.Dx()), neighbour(y, m.Rect.Dy())
	wide := m.Rect.Dx() > 4 // libjpeg does not interpolate between two columns
	// The rounding alternates, so that it has no bias.
	switch ratio := m.SubsampleRatio; {
	case ratio == image.YCbCrSubsampleRatio420 && wide:
		return uint8((9*at(x, y) + 3*at(x, nextY) + 3*at(nextX, y) + at(nextX, nextY) + 8 - x%2) / 16)
	case ratio == image.YCbCrSubsampleRatio422 && wide:
		return uint8((3*at(x, y) + at(nextX, y) + 1 + x%2) / 4)
	case ratio == image.YCbCrSubsampleRatio440:
		return uint8((3*at(x, y) + at(x, nextY) + 1 + y%2) / 4)
	}
	return uint8(at(x, y))
}

// neighbour is the pixel beside i that is not of its pair, or i at an edge.
func neighbour(i, length int) int { return min(max(i-1+2*(i%2), 0), length-1) }

// toRGB is JFIF's conversion in 16-bit fixed point, rounded to the nearest.
func toRGB(y, cb, cr uint8) (r, g, b uint8) {
	blue, red := int(cb)-128, int(cr)-128
	add := func(offset int) uint8 { return uint8(min(max(int(y)+(offset+1<<15)>>16, 0), 255)) }
	return add(91881 * red), add(-22554*blue - 46802*red), add(116130 * blue)
}
