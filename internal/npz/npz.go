// Package npz reads and writes NumPy's .npy arrays and .npz archives of them, a part at a time.
package npz

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/advgap/advgap/internal/spool"
)

// An Array holds its values in row-major order.
type Array struct {
	Name  string
	Shape []int
	// Values is a []uint8, []int64, []float32 or []float64. Reading widens other
	// integers to int64 and float16 to float32, and leaves nil for what is not numbers.
	// [Write] also takes bytes or float32 in parts, as an iter.Seq2 of slices and errors.
	Values any
}

// Open reads the headers of an .npz file's arrays, and returns those by name.
func Open(file *io.SectionReader) (map[string]*Stored, error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		start := make([]byte, 2)
		if n, _ := file.ReadAt(start, 0); string(start[:n]) == "PK" {
			return nil, errors.New("cut short or corrupt; download or save it again")
		}
		return nil, errors.New("not an .npz file; save it with numpy.savez")
	}
	arrays := map[string]*Stored{}
	for _, f := range archive.File {
		if name, ok := strings.CutSuffix(f.Name, ".npy"); ok {
			if arrays[name], err = openMember(name, f, file); err != nil {
				return nil, corrupt(name, err)
			}
		}
	}
	return arrays, nil
}

// Read returns the whole arrays of a small .npz file by name.
func Read(content []byte) (map[string]Array, error) {
	stored, err := Open(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	arrays := map[string]Array{}
	for name, a := range stored {
		if err == nil {
			arrays[name], err = a.All()
		}
	}
	return arrays, err
}

func openMember(name string, f *zip.File, archive *io.SectionReader) (*Stored, error) {
	const greatestRatio = 1032 // of deflate
	if f.UncompressedSize64/greatestRatio > uint64(archive.Size()) {
		return nil, errors.New("it declares more than the file can hold")
	}
	m := &member{file: f, size: int64(f.UncompressedSize64)}
	offset, err := f.DataOffset()
	if err != nil {
		return nil, err
	}
	if m.bytes, m.sink = io.NewSectionReader(archive, offset, m.size), io.Discard; f.Method != zip.Store {
		unpacked := new(spool.File)
		m.bytes, m.sink = unpacked, unpacked
	}
	start, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer start.Close()
	return open(name, start, m, m.size)
}

// A member is a file of an archive, to be read anywhere. It is also read in order as far as
// it has been asked for: that unpacks it if it is compressed, and meets its checksum at the end.
type member struct {
	file  *zip.File
	size  int64
	bytes io.ReaderAt
	sink  io.Writer

	mu      sync.Mutex
	inOrder io.Reader
	reached int64
	err     error
}

func (m *member) ReadAt(p []byte, offset int64) (int, error) {
	if err := m.reach(offset + int64(len(p))); err != nil {
		return 0, err
	}
	return m.bytes.ReadAt(p, offset)
}

func (m *member) reach(end int64) error {
	const step = 32 << 20 // A file up to this size is checked whole, however little of it is used.
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.inOrder == nil && m.err == nil {
		m.inOrder, m.err = m.file.Open()
	}
	for m.err == nil && m.reached < end {
		var n int64
		n, m.err = io.CopyN(m.sink, m.inOrder, step)
		if m.reached += n; m.reached == m.size && m.err == nil {
			_, m.err = io.Copy(io.Discard, m.inOrder)
		} else if m.reached == m.size && errors.Is(m.err, io.EOF) {
			m.err = nil
		}
	}
	return m.err
}

// OpenFile is [Open] for a path. It leaves the file open until its arrays are collected.
func OpenFile(path string) (map[string]*Stored, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return Open(io.NewSectionReader(file, 0, info.Size()))
}
