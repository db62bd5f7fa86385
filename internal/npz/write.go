package npz

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/advgap/advgap/internal/number"
)

// Write writes arrays as numpy.savez does. The same arrays give the same bytes.
func Write(w io.Writer, arrays ...Array) error {
	archive := zip.NewWriter(w)
	for _, a := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := a.WriteNPY(member); err != nil {
			return fmt.Errorf("array %q: %w", a.Name, err)
		}
	}
	return archive.Close()
}

// WriteNPY writes one array as numpy.save does.
func (a Array) WriteNPY(w io.Writer) error {
	switch values := a.Values.(type) {
	case []uint8:
		return encode(w, "|u1", a.Shape, whole(values))
	case []int64:
		return encode(w, "<i8", a.Shape, whole(values))
	case []float32:
		return encode(w, "<f4", a.Shape, whole(values))
	case []float64:
		return encode(w, "<f8", a.Shape, whole(values))
	case iter.Seq2[[]uint8, error]:
		return encode(w, "|u1", a.Shape, values)
	case iter.Seq2[[]float32, error]:
		return encode(w, "<f4", a.Shape, values)
	}
	return fmt.Errorf("cannot store a %T", a.Values)
}

func whole[T any](values []T) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) { yield(values, nil) }
}

func encode[T any](w io.Writer, dtype string, shape []int, parts iter.Seq2[[]T, error]) error {
	header := fmt.Appendf(nil, "{'descr': '%s', 'fortran_order': False, 'shape': (", dtype)
	for _, length := range shape {
		header = fmt.Appendf(header, "%d,", length)
	}
	header = append(header, ")}"...)
	const preamble, alignment = len(magic) + 4, 64
	padded := (preamble+len(header)+alignment)/alignment*alignment - preamble
	if _, err := fmt.Fprintf(w, "%s%-*s\n", binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(padded)), padded-1, header); err != nil {
		return err
	}
	written := 0
	for values, err := range parts {
		for chunk := range slices.Chunk(values, 1<<16) {
			if err == nil {
				err = binary.Write(w, binary.LittleEndian, chunk)
			}
		}
		if err != nil {
			return err
		}
		written += len(values)
	}
	if number.Volume(shape) != float64(written) {
		return fmt.Errorf("%d values do not fill the shape %v", written, shape)
	}
	return nil
}
