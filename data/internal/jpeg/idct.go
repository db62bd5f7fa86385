package jpeg

// The inverse cosine transform is that of Loeffler, Ligtenberg and Moschytz, in the fixed
// point that libjpeg uses: its constants have 13 fractional bits, and its first pass keeps two.
const (
	constantBits = 13
	passBits     = 2
)

// reconstruct turns a block into the samples at its place.
func (c *component) reconstruct(b *block, column, row int) {
	var between [64]int32 // transposed
	q := c.quantisation
	for x := range 8 {
		out, at := (*[8]int32)(between[8*x:]), func(y int) int32 { return int32(b[8*y+x]) * q[8*y+x] }
		if b[8+x]|b[16+x]|b[24+x]|b[32+x]|b[40+x]|b[48+x]|b[56+x] == 0 {
			level := at(0) << passBits
			*out = [8]int32{level, level, level, level, level, level, level, level}
		} else {
			inverse(out, constantBits-passBits, at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7))
		}
	}
	for y := range 8 {
		var line [8]int32
		inverse(&line, constantBits+passBits+3, between[y], between[8+y], between[16+y], between[24+y], between[32+y], between[40+y], between[48+y], between[56+y])
		samples := (*[8]uint8)(c.samples[(8*row+y)*8*c.columns+8*column:])
		for x, v := range &line {
			samples[x] = clamp(v + 128)
		}
	}
}

func clamp(v int32) uint8 { return uint8(min(max(v, 0), 255)) }

// inverse transforms eight coefficients, and rounds away the lowest bits.
func inverse(out *[8]int32, shift uint, c0, c1, c2, c3, c4, c5, c6, c7 int32) {
	shift &= 31
	half, turn := int32(1)<<shift>>1, (c2+c6)*4433
	sum, difference := (c0+c4)<<constantBits+half, (c0-c4)<<constantBits+half
	outer, inner := turn+c2*6270, turn-c6*15137
	even0, even1, even2, even3 := sum+outer, difference+inner, difference-inner, sum-outer

	all := (c1 + c3 + c5 + c7) * 9633
	s17, s35, s37, s15 := (c1+c7)*-7373, (c3+c5)*-20995, all-(c3+c7)*16069, all-(c1+c5)*3196
	odd0, odd1, odd2, odd3 := c1*12299+s17+s15, c3*25172+s35+s37, c5*16819+s35+s15, c7*2446+s17+s37

	out[0], out[7] = (even0+odd0)>>shift, (even0-odd0)>>shift
	out[1], out[6] = (even1+odd1)>>shift, (even1-odd1)>>shift
	out[2], out[5] = (even2+odd2)>>shift, (even2-odd2)>>shift
	out[3], out[4] = (even3+odd3)>>shift, (even3-odd3)>>shift
}
