package jpeg

// planes brings the components to the image's size, and to grey or RGB.
func (d *decoder) planes() []uint8 {
	area, ycc := d.Height*d.Width, d.isYCC()
	planes, black := make([]uint8, min(d.Components, 3)*area), make([]uint8, d.Width)
	for y := range d.Height {
		lines := [4][]uint8{3: black}
		for i, c := range d.components {
			if i < 3 {
				lines[i] = planes[i*area+y*d.Width:][:d.Width]
			}
			c.upsample(lines[i], y, d.maxH/c.h, d.maxV/c.v)
		}
		if ycc {
			toRGB(lines[0], lines[1], lines[2])
		}
		for i := 0; d.Components == 4 && i < 3; i++ {
			removeInk(lines[i], black, ycc)
		}
	}
	return planes
}

// isYCC reports whether the first three components are luma and chroma.
func (d *decoder) isYCC() bool {
	switch {
	case d.Components == 3 && d.isJFIF:
		return true
	case d.Components > 1 && d.transform != nil:
		return d.transform[0] != 0
	}
	return d.Components == 3 && string([]byte{d.components[0].id, d.components[1].id, d.components[2].id}) != "RGB"
}

// upsample writes row y of a component that is stretched by whole factors. Where it is doubled, the nearer
// sample weighs 3 to 1 against the next, and the rounding alternates so that it has no bias.
func (c *component) upsample(out []uint8, y, across, down int) {
	row := func(y int) []uint8 { return c.samples[min(max(y, 0), c.height-1)*8*c.columns:][:c.width] }
	near, far := row(y/down), row(y/down-1+2*(y%2))
	switch {
	case across == 1 && down == 2:
		for x := range out {
			out[x] = uint8((3*int(near[x]) + int(far[x]) + 1 + y%2) / 4)
		}
	case across == 1:
		copy(out, near)
	case across == 2 && down == 1 && c.width > 2:
		double(out, near, near, 4, 8)
	case across == 2 && down == 2 && c.width > 2:
		double(out, near, far, 8, 7)
	default:
		for x := range out {
			out[x] = near[x/across]
		}
	}
}

// double blends two rows, and doubles the result's width.
func double(out, near, far []uint8, leftRounding, rightRounding int) {
	blend := func(x int) int { return 3*int(near[x]) + int(far[x]) }
	previous, this := blend(0), blend(0)
	for x := range near {
		next := blend(min(x+1, len(near)-1))
		if out[2*x] = uint8((3*this + previous + leftRounding) >> 4); 2*x+1 < len(out) {
			out[2*x+1] = uint8((3*this + next + rightRounding) >> 4)
		}
		previous, this = this, next
	}
}

// toRGB is JFIF's conversion, in place and in 16-bit fixed point.
func toRGB(y, cb, cr []uint8) {
	cb, cr = cb[:len(y)], cr[:len(y)]
	for x := range y {
		luma, blue, red := int32(y[x])<<16+1<<15, int32(cb[x])-128, int32(cr[x])-128
		y[x], cb[x], cr[x] = clamp((luma+91881*red)>>16), clamp((luma-22554*blue-46802*red)>>16), clamp((luma+116130*blue)>>16)
	}
}

// removeInk turns one ink into its colour, as Pillow converts CMYK. Files store
// each ink inverted, which the conversion from luma and chroma has undone.
func removeInk(ink, black []uint8, ycc bool) {
	for x, amount := range ink {
		if !ycc {
			amount = 255 - amount
		}
		product := int(amount)*int(black[x]) + 128
		ink[x] = black[x] - uint8((product>>8+product)>>8)
	}
}
