package npz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const magic = "\x93NUMPY"

func (a Array) encode(w io.Writer) error {
	switch values := a.Values.(type) {
	case []uint8:
		return encode(w, "|u1", a.Shape, values)
	case []int64:
		return encode(w, "<i8", a.Shape, values)
	case []float32:
		return encode(w, "<f4", a.Shape, values)
	case []float64:
		return encode(w, "<f8", a.Shape, values)
	}
	return fmt.Errorf("cannot store a %T", a.Values)
}

func encode[T any](w io.Writer, dtype string, shape []int, values []T) error {
	if size(shape) != float64(len(values)) {
		return fmt.Errorf("%d values do not fill the shape %v", len(values), shape)
	}
	header := fmt.Appendf(nil, "{'descr': '%s', 'fortran_order': False, 'shape': (", dtype)
	for _, length := range shape {
		header = fmt.Appendf(header, "%d,", length)
	}
	header = append(header, ")}"...)
	const preamble, alignment = len(magic) + 4, 64
	padded := (preamble+len(header)+alignment)/alignment*alignment - preamble
	_, err := fmt.Fprintf(w, "%s%-*s\n", binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(padded)), padded-1, header)
	for chunk := range slices.Chunk(values, 1<<16) {
		if err == nil {
			err = binary.Write(w, binary.LittleEndian, chunk)
		}
	}
	return err
}

// size is a float, which cannot overflow into the right answer.
func size(shape []int) float64 {
	size := 1.0
	for _, length := range shape {
		size *= float64(length)
	}
	return size
}

var (
	dtypeField = regexp.MustCompile(`'descr':\s*'([<>|])([a-z])(\d)'`)
	orderField = regexp.MustCompile(`'fortran_order':\s*True`)
	shapeField = regexp.MustCompile(`'shape':\s*\(([\d,L ]{0,200})\)`)
	errHeader  = errors.New("bad .npy header")
)

func decode(content []byte) (a Array, err error) {
	if len(content) < 12 || !bytes.HasPrefix(content, []byte(magic)) {
		return a, errHeader
	}
	end := 10 + int(binary.LittleEndian.Uint16(content[8:]))
	if version := content[len(magic)]; version > 1 {
		end = 12 + int(binary.LittleEndian.Uint32(content[8:]))
	}
	if end > min(len(content), 1<<20) {
		return a, errHeader
	}
	header, raw := string(content[:end]), content[end:]
	dtype, shape := dtypeField.FindStringSubmatch(header), shapeField.FindStringSubmatch(header)
	if shape == nil {
		return a, errHeader
	}
	for field := range strings.FieldsFuncSeq(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		length, err := strconv.Atoi(field)
		if err != nil {
			return a, errHeader
		}
		a.Shape = append(a.Shape, length)
	}
	if dtype == nil || decoders[dtype[2]+dtype[3]] == nil {
		return a, nil
	}
	width := int(dtype[3][0] - '0')
	if want := size(a.Shape) * float64(width); want != float64(len(raw)) {
		return a, fmt.Errorf("it declares %.0f bytes and holds %d", want, len(raw))
	}
	if dtype[1] == ">" {
		for value := range slices.Chunk(raw, width) {
			slices.Reverse(value)
		}
	}
	if orderField.MatchString(header) {
		raw = rowMajor(raw, a.Shape, width)
	}
	a.Values = decoders[dtype[2]+dtype[3]](raw)
	return a, nil
}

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
