// Package mat reads the numeric matrices of a MATLAB file of version 5 to 7,
// which SVHN is published in.
package mat

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/advgap/advgap/internal/number"
)

// A Matrix holds its values in column-major order, as the file stores them.
type Matrix struct {
	Shape   []int
	Bytes   []uint8   // if they are stored as uint8
	Numbers []float64 // otherwise
}

// The types of element, and the range of the classes of matrix that hold numbers.
const (
	typeUint8, typeMatrix, typeCompressed = 2, 14, 15
	firstNumeric, lastNumeric             = 6, 15
)

var (
	order      = binary.LittleEndian
	errCorrupt = errors.New("a corrupt MAT file; download it again")
)

// Read returns a file's numeric matrices by name, and skips its other variables.
// Together they may unpack to limit bytes.
func Read(content []byte, limit int) (map[string]Matrix, error) {
	const header = 128
	if len(content) < header || string(content[header-4:header]) != "\x00\x01IM" {
		return nil, errors.New("not a little-endian MAT file of version 5 to 7; save it with scipy.io.savemat or MATLAB's -v7")
	}
	matrices := map[string]Matrix{}
	for r := (reader{rest: content[header:]}); len(r.rest) > 0; {
		kind, body := r.next()
		if kind == typeCompressed {
			kind, body, r.err = inflate(body, limit)
			limit -= len(body)
		}
		if kind == typeMatrix {
			r.err = addMatrix(matrices, body)
		}
		if r.err != nil {
			return nil, r.err
		}
	}
	return matrices, nil
}

// A reader steps through elements, and keeps its first error.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) next() (kind uint32, body []byte) {
	if r.err == nil && len(r.rest) < 8 {
		r.err = errors.New("cut short within a variable's header; download it again")
	}
	if r.err != nil {
		return 0, nil
	}
	kind, start, size := order.Uint32(r.rest), 8, int(order.Uint32(r.rest[4:]))
	if kind>>16 != 0 { // a small element packs its size beside its type
		kind, start, size = kind&0xffff, 4, int(kind>>16)
	}
	end := start + size
	if end > len(r.rest) {
		r.err = fmt.Errorf("cut short: a variable declares %d bytes and %d remain; download it again", size, len(r.rest)-start)
		return 0, nil
	}
	body = r.rest[start:end]
	if kind != typeCompressed {
		end = min((end+7)&^7, len(r.rest))
	}
	r.rest = r.rest[end:]
	return kind, body
}

func inflate(packed []byte, limit int) (kind uint32, body []byte, err error) {
	z, err := zlib.NewReader(bytes.NewReader(packed))
	var tag struct{ Kind, Size uint32 }
	if err != nil || binary.Read(z, order, &tag) != nil {
		return 0, nil, errCorrupt
	}
	if int(tag.Size) > limit {
		return 0, nil, fmt.Errorf("a variable of %d bytes takes the file past the size limit", tag.Size)
	}
	// Asking for one byte more reaches the checksum.
	body, err = io.ReadAll(io.LimitReader(z, int64(tag.Size)+1))
	if err != nil || len(body) != int(tag.Size) {
		return 0, nil, errCorrupt
	}
	return tag.Kind, body, nil
}

func addMatrix(matrices map[string]Matrix, body []byte) error {
	r := reader{rest: body}
	_, flags := r.next()
	if len(flags) > 0 && (flags[0] < firstNumeric || flags[0] > lastNumeric) {
		return nil
	}
	_, dimensions := r.next()
	_, name := r.next()
	kind, values := r.next()
	if r.err != nil {
		return errCorrupt
	}
	m := Matrix{Shape: number.Convert[int](number.Decode[uint32](dimensions))}
	if kind == typeUint8 {
		m.Bytes = values
	} else if decode, ok := decoders[kind]; ok {
		m.Numbers = decode(values)
	}
	if number.Volume(m.Shape) != float64(len(m.Bytes)+len(m.Numbers)) {
		return errCorrupt
	}
	matrices[string(name)] = m
	return nil
}

var decoders = map[uint32]func([]byte) []float64{
	1: numbers[int8], 3: numbers[int16], 4: numbers[uint16], 5: numbers[int32], 6: numbers[uint32],
	7: numbers[float32], 9: numbers[float64], 12: numbers[int64], 13: numbers[uint64],
}

func numbers[T number.Real](raw []byte) []float64 {
	return number.Convert[float64](number.Decode[T](raw))
}
