package npz

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/spool"
)

const magic = "\x93NUMPY"

// maxBytes limits what is held in memory at once.
const maxBytes = 4 << 30

// A Stored array stays in its file, and is read by rows of its first axis.
type Stored struct {
	Name  string
	Shape []int

	dtype     string // such as f4, or "" for what is not numbers
	width     int    // of a value, in bytes
	textWidth int    // of a string, in bytes; 0 for what is not text
	bigEndian bool
	values    io.ReaderAt
	reordered func() ([]byte, error) // all the values, if the file has them in column-major order
}

// OpenNPY reads the header of an .npy file.
func OpenNPY(name string, file *io.SectionReader) (*Stored, error) {
	a, err := open(name, io.NewSectionReader(file, 0, file.Size()), file, file.Size())
	return a, corrupt(name, err)
}

var (
	dtypeField = regexp.MustCompile(`'descr':\s*'([<>|])([a-z]\d)'`)
	textField  = regexp.MustCompile(`'descr':\s*'(<U|\|S)(\d{1,4})'`)
	orderField = regexp.MustCompile(`'fortran_order':\s*True`)
	shapeField = regexp.MustCompile(`'shape':\s*\(([\d,L ]{0,200})\)`)
	errHeader  = errors.New("bad .npy header")
)

func corrupt(name string, err error) error {
	if err == nil || errors.Is(err, spool.ErrDisk) {
		return err
	}
	return fmt.Errorf("array %q is cut short or corrupt (%w); download or save it again", name, err)
}

// readHeader returns all that comes before an array's values.
func readHeader(r io.Reader) (string, error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(r, start); err != nil || !bytes.HasPrefix(start, []byte(magic)) {
		return "", errHeader
	}
	end := 10 + int(binary.LittleEndian.Uint16(start[8:]))
	if version := start[len(magic)]; version > 1 {
		end = 12 + int(binary.LittleEndian.Uint32(start[8:]))
	}
	rest, err := io.ReadAll(io.LimitReader(r, int64(min(end, 1<<20)-len(start))))
	if err != nil || len(start)+len(rest) != end {
		return "", errHeader
	}
	return string(start) + string(rest), nil
}

// open reads an array's header from start, and leaves its values in file.
func open(name string, start io.Reader, file io.ReaderAt, size int64) (*Stored, error) {
	header, err := readHeader(start)
	dtype, shape := dtypeField.FindStringSubmatch(header), shapeField.FindStringSubmatch(header)
	if err != nil || shape == nil {
		return nil, errHeader
	}
	size -= int64(len(header))
	a := &Stored{Name: name, values: io.NewSectionReader(file, int64(len(header)), size)}
	for field := range strings.FieldsFuncSeq(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		length, err := strconv.Atoi(field)
		if err != nil {
			return nil, errHeader
		}
		a.Shape = append(a.Shape, length)
	}
	if text := textField.FindStringSubmatch(header); text != nil {
		length, _ := strconv.Atoi(text[2]) // It has few digits.
		a.textWidth = length * map[string]int{"<U": 4, "|S": 1}[text[1]]
	}
	if dtype == nil || decoders[dtype[2]] == nil {
		return a, nil
	}
	a.dtype, a.width, a.bigEndian = dtype[2], int(dtype[2][1]-'0'), dtype[1] == ">"
	if want := number.Volume(a.Shape) * float64(a.width); want != float64(size) {
		return nil, fmt.Errorf("it declares %.0f bytes and holds %d", want, size)
	}
	if orderField.MatchString(header) {
		a.reordered = sync.OnceValues(func() ([]byte, error) {
			raw, err := a.bytes(0, int(size))
			return rowMajor(raw, a.Shape, a.width), err
		})
	}
	return a, nil
}

// IsNumbers reports whether the array holds numbers, and not text or objects.
func (a *Stored) IsNumbers() bool { return a.dtype != "" }

// IsFloats reports whether it holds floating-point numbers.
func (a *Stored) IsFloats() bool { return strings.HasPrefix(a.dtype, "f") }

// Row returns the values at one position of the first axis, as [Array.Values] has them.
func (a *Stored) Row(i int) (any, error) {
	size := number.Product(a.Shape[1:])
	return a.between(i*size, (i+1)*size)
}

// All returns the whole array.
func (a *Stored) All() (Array, error) {
	values, err := a.between(0, number.Product(a.Shape))
	return Array{a.Name, a.Shape, values}, err
}

// Words returns a vector's values as text, of which only ASCII is read correctly. It returns nil for Python objects.
func (a *Stored) Words() (words []string, _ error) {
	if a.IsNumbers() {
		all, err := a.All()
		return strings.Fields(strings.Trim(fmt.Sprint(all.Values), "[]")), err
	} else if a.textWidth == 0 {
		return nil, nil
	}
	raw, err := a.bytes(0, a.Shape[0]*a.textWidth)
	for word := range slices.Chunk(raw, a.textWidth) {
		words = append(words, strings.ReplaceAll(string(word), "\x00", ""))
	}
	return words, err
}

func (a *Stored) between(start, end int) (_ any, err error) {
	if !a.IsNumbers() {
		return nil, nil
	}
	var raw []byte
	if start, end = start*a.width, end*a.width; a.reordered == nil {
		raw, err = a.bytes(start, end)
	} else if raw, err = a.reordered(); err == nil {
		raw = slices.Clone(raw[start:end])
	}
	if err != nil {
		return nil, err
	}
	if a.bigEndian {
		for value := range slices.Chunk(raw, a.width) {
			slices.Reverse(value)
		}
	}
	return decoders[a.dtype](raw), nil
}

func (a *Stored) bytes(start, end int) ([]byte, error) {
	if end-start > maxBytes {
		return nil, fmt.Errorf("array %q is past the limit of %d GiB for one that is read whole, as one in Fortran order is; save it with numpy.ascontiguousarray", a.Name, maxBytes>>30)
	}
	if start == end {
		return []byte{}, nil
	}
	// The last byte comes first, so that no memory is taken for what the file only declares.
	if _, err := a.values.ReadAt(make([]byte, 1), int64(end-1)); err != nil {
		return nil, corrupt(a.Name, err)
	}
	raw := make([]byte, end-start)
	_, err := a.values.ReadAt(raw, int64(start))
	return raw, corrupt(a.Name, err)
}
