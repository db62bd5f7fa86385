package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	std "image/jpeg"
	"sync"
)

// quickBits is the length up to which a code is found in one look.
const quickBits = 9

// A huffman is a canonical code, whose words of each length are consecutive numbers.
type huffman struct {
	quick   [1 << quickBits]struct{ length, symbol uint8 }
	end     [17]int // the first word of each length that is too large
	offset  [17]int // from a word of each length to its symbol's position
	symbols []byte
}

func (d *decoder) readHuffman(s []byte) error {
	errTable := errors.New("bad Huffman table")
	for len(s) > 0 {
		if len(s) < 17 || s[0]>>4 > 1 || s[0]&15 > 3 {
			return errTable
		}
		h, word, n := &huffman{symbols: s[17:]}, 0, 0
		for length := 1; length <= 16; length, word = length+1, word<<1 {
			count := int(s[length])
			h.offset[length], h.end[length] = n-word, word+count
			if n += count; word+count > 1<<length || n > len(h.symbols) {
				return errTable
			}
			for ; word < h.end[length]; word++ {
				for i := 0; length <= quickBits && i < 1<<(quickBits-length); i++ {
					entry := &h.quick[word<<(quickBits-length)+i]
					entry.length, entry.symbol = uint8(length), h.symbols[word+h.offset[length]]
				}
			}
		}
		d.huffman[s[0]>>4][s[0]&15], s = h, s[17+n:]
	}
	return nil
}

// standardTables are those of the standard's Annex K, which frames of Motion JPEG leave out. Go's encoder writes them.
var standardTables = sync.OnceValue(func() [2][4]*huffman {
	var file bytes.Buffer
	_ = std.Encode(&file, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // A buffer takes all.
	d := decoder{rest: file.Bytes()}
	_ = d.read(func() bool { return d.huffman[1][1] != nil })
	return d.huffman
})

// bits reads the coded data between two markers. Past its end, it reads zeros.
type bits struct {
	data     []byte // with eight more bytes of zeros
	position int
}

// fill takes the data up to the next marker, and returns the rest of the file.
func (b *bits) fill(file []byte) (rest []byte) {
	b.data, b.position = b.data[:0], 0
	for {
		plain, after, _ := bytes.Cut(file, []byte{0xff})
		b.data = append(b.data, plain...)
		for len(after) > 0 && after[0] == 0xff { // padding
			after = after[1:]
		}
		if len(after) == 0 || after[0] != 0 {
			b.data = append(b.data, make([]byte, 8)...)
			return file[len(plain):]
		}
		b.data, file = append(b.data, 0xff), after[1:] // A zero follows each 0xff that is no marker.
	}
}

func (b *bits) exhausted() bool { return b.position > 8*(len(b.data)-8) }

// peek returns the next bits at the top of a word.
func (b *bits) peek() uint64 {
	return binary.BigEndian.Uint64(b.data[min(b.position>>3, len(b.data)-8):]) << (b.position & 7)
}

func (b *bits) read(n int) int32 {
	value := b.peek() >> 1 >> ((63 - n) & 63)
	b.position += n
	return int32(value)
}

// signed reads a number of n bits, in which a leading 0 marks a negative one.
func (b *bits) signed(n int) int32 {
	value := b.read(n)
	return value + (value-int32(1)<<(n&31)>>1)>>31&(1-int32(1)<<(n&31))
}

// symbol reads a word of a code. As in libjpeg, one that the code lacks is 0.
func (b *bits) symbol(h *huffman) int {
	next := b.peek()
	if entry := h.quick[next>>(64-quickBits)]; entry.length > 0 {
		b.position += int(entry.length)
		return int(entry.symbol)
	}
	for length := quickBits + 1; length <= 16; length++ {
		if word := int(next >> (64 - length)); word < h.end[length] {
			b.position += length
			return int(h.symbols[word+h.offset[length]])
		}
	}
	b.position += 17
	return 0
}
