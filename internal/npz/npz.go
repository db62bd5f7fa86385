// Package npz reads and writes NumPy's .npz archives of arrays.
package npz

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxBytes limits the arrays of one file, unpacked.
const maxBytes = 4 << 30

// An Array holds its values in row-major order.
type Array struct {
	Name  string
	Shape []int
	// Values is a []uint8, []int64, []float32 or []float64. [Read] widens other
	// integers to int64 and float16 to float32, and leaves nil for what is not numbers.
	Values any
}

// Write writes arrays as numpy.savez does. The same arrays give the same bytes.
func Write(w io.Writer, arrays ...Array) error {
	archive := zip.NewWriter(w)
	for _, a := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := a.encode(member); err != nil {
			return fmt.Errorf("array %q: %w", a.Name, err)
		}
	}
	return archive.Close()
}

// Read returns the arrays of an .npz file by name.
func Read(content []byte) (map[string]Array, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		if bytes.HasPrefix(content, []byte("PK")) {
			return nil, errors.New("cut short or corrupt; download or save it again")
		}
		return nil, errors.New("not an .npz file; save it with numpy.savez")
	}
	arrays, left := map[string]Array{}, uint64(maxBytes)
	for _, member := range archive.File {
		name, ok := strings.CutSuffix(member.Name, ".npy")
		if !ok {
			continue
		}
		if member.UncompressedSize64 > left {
			return nil, fmt.Errorf("its arrays are past the limit of %d GiB", maxBytes>>30)
		}
		left -= member.UncompressedSize64
		a, err := readMember(member)
		if err != nil {
			return nil, fmt.Errorf("array %q is cut short or corrupt (%w); download or save it again", name, err)
		}
		a.Name = name
		arrays[name] = a
	}
	return arrays, nil
}

func readMember(member *zip.File) (Array, error) {
	r, err := member.Open()
	if err != nil {
		return Array{}, err
	}
	defer r.Close()
	content, err := io.ReadAll(r) // grows with what is there, and stops at what is declared
	if err != nil {
		return Array{}, err
	}
	return decode(content)
}
