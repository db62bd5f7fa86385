package picture

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image/png"
	"io"
	"iter"
)

const pngSignature = "\x89PNG\r\n\x1a\n"

var pngKind = kind{
	name:    "png",
	matches: startsWith(pngSignature[:4]),
	ratio:   deflateRatio,
	header:  pngHeader,
	planes: func(content []byte, h Header) ([]uint8, error) {
		decoded, err := png.Decode(bytes.NewReader(content))
		if err != nil {
			if content, err = barePNG(content, h); err == nil {
				decoded, err = png.Decode(bytes.NewReader(content))
			}
		}
		return h.planesOf(decoded, err)
	},
	metadata: func(content []byte) (exif, xmp []byte) {
		for name, body := range pngChunks(content) {
			if name == "eXIf" {
				exif = body
			} else if name == "iTXt" && bytes.HasPrefix(body, []byte("XML:com.adobe.xmp\x00")) {
				xmp = body
			}
		}
		return exif, xmp
	},
}

// The places of the header's fields in a file, and where it ends.
const (
	pngWidth, pngHeight, pngDepth, pngColourType, pngInterlace = 16, 20, 24, 25, 28
	pngHeaderEnd                                               = 33
)

func pngHeader(content []byte) (Header, error) {
	if len(content) < pngHeaderEnd {
		return Header{}, io.ErrUnexpectedEOF
	}
	header := content[pngWidth : pngHeaderEnd-4]
	if !bytes.HasPrefix(content, appendChunk([]byte(pngSignature), "IHDR", header)) {
		return Header{}, errors.New("bad PNG header")
	}
	const colourBit = 2
	return Header{
		Height: int(binary.BigEndian.Uint32(content[pngHeight:])), Width: int(binary.BigEndian.Uint32(content[pngWidth:])),
		Grey: content[pngColourType]&colourBit == 0, DeepGrey: content[pngColourType] == 0 && content[pngDepth] == 16,
	}, nil
}

// pngChunks yields the name and the body of each chunk. The last may be cut short.
func pngChunks(content []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for at := len(pngSignature); at+8 <= len(content); {
			name, end := string(content[at+4:at+8]), at+8+int(binary.BigEndian.Uint32(content[at:]))
			if name == "IEND" || !yield(name, content[at+8:min(end, len(content))]) {
				return
			}
			at = end + 4
		}
	}
}

func appendChunk(file []byte, name string, body []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(body)))
	start := len(file)
	file = append(append(file, name...), body...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}

// barePNG rewrites a file with only its palette and its rows. Go's decoder refuses
// flaws that Pillow overlooks, such as extra rows, a misplaced chunk or a missing end.
func barePNG(content []byte, h Header) ([]byte, error) {
	const paletted = 3
	bare := bytes.Clone(content[:pngHeaderEnd])
	var packed, repacked bytes.Buffer
	for name, body := range pngChunks(content) {
		if name == "IDAT" {
			packed.Write(body)
		} else if name == "PLTE" && content[pngColourType] == paletted {
			bare = appendChunk(bare, name, body[:3*min(len(body)/3, 1<<min(content[pngDepth], 8))])
		}
	}
	rows, err := zlib.NewReader(&packed)
	if err != nil {
		return nil, err
	}
	w, _ := zlib.NewWriterLevel(&repacked, zlib.NoCompression) // The level is valid.
	if _, err := io.CopyN(w, rows, pngRowBytes(content, h)); err != nil {
		return nil, err
	}
	if _, err := rows.Read(make([]byte, 1)); errors.Is(err, zlib.ErrChecksum) {
		return nil, err
	}
	err = w.Close()
	return appendChunk(appendChunk(bare, "IDAT", repacked.Bytes()), "IEND", nil), err
}

// pngRowBytes is the size of all the rows, each with its filter's byte.
func pngRowBytes(content []byte, h Header) (total int64) {
	bits := int(min(content[pngDepth], 16)) * map[byte]int{0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[content[pngColourType]]
	passes := []struct{ x, y, dx, dy int }{{0, 0, 1, 1}}
	if content[pngInterlace] != 0 { // Adam7
		passes = []struct{ x, y, dx, dy int }{
			{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2},
		}
	}
	for _, p := range passes {
		if width, height := (h.Width-p.x+p.dx-1)/p.dx, (h.Height-p.y+p.dy-1)/p.dy; width > 0 {
			total += int64(height * (1 + (width*bits+7)/8))
		}
	}
	return total
}
