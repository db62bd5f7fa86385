// Package jpeg decodes baseline and progressive JPEG files (ITU T.81) into the very values
// that libjpeg gives, and so Pillow. Go's own decoder rounds differently, and refuses valid
// files: progressive ones with restart markers, and those with unusual sampling factors.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The second bytes of markers.
const (
	baseline    = 0xc0
	extended    = 0xc1
	progressive = 0xc2
	huffmanDefs = 0xc4
	lastFrame   = 0xcf
	restart0    = 0xd0
	restart7    = 0xd7
	startImage  = 0xd8
	endImage    = 0xd9
	startScan   = 0xda
	quantDefs   = 0xdb
	restartDef  = 0xdd
	jfif        = 0xe0
	app1        = 0xe1
	adobe       = 0xee
)

// maxScans is far above what encoders write. Each scan visits the whole image.
const maxScans = 200

// Signature begins every file.
const Signature = "\xff\xd8\xff"

// ErrUnsupported marks a valid file of a rare kind.
var ErrUnsupported = errors.New("a lossless, hierarchical, arithmetic-coded or 12-bit JPEG file, which is not read; convert it")

// A Header is the size of an image. It has one component if it is grey.
type Header struct{ Height, Width, Components int }

type decoder struct {
	Header
	rest []byte // of the file

	components   []*component
	maxH, maxV   int // the greatest sampling factors
	progressive  bool
	quantisation [4]*[64]int32
	huffman      [2][4]*huffman // for DC and for AC
	interval     int            // units between restart markers
	isJFIF       bool
	transform    []byte   // Adobe's, if it names one: 0 means that the colours are stored as they are
	metadata     [][]byte // the APP1 segments
}

// A component is one channel, as it is stored.
type component struct {
	id, table     byte
	h, v          int // its sampling factors
	width, height int
	columns, rows int // of blocks, with the padding that fills the last units
	quantisation  *[64]int32
	blocks        []block // of a progressive file, until its last scan
	samples       []uint8
}

// ReadHeader reads the start of a file. The error is [io.ErrUnexpectedEOF] if more is needed.
func ReadHeader(content []byte) (Header, error) {
	d := decoder{rest: content}
	err := d.read(func() bool { return d.components != nil })
	return d.Header, err
}

// Metadata returns the APP1 segments before the first scan, which hold EXIF and XMP.
func Metadata(content []byte) [][]byte {
	d := decoder{rest: content}
	atScan := func() bool {
		ahead := decoder{rest: d.rest}
		marker, _ := ahead.nextMarker()
		return marker == startScan
	}
	_ = d.read(atScan) // Decode reports any fault.
	return d.metadata
}

// Decode returns an image's grey plane, or its red, green and blue ones.
// It takes memory for the size that the header declares.
func Decode(content []byte) ([]uint8, error) {
	d := decoder{rest: content, huffman: standardTables()}
	missing := func(c *component) bool { return c.samples == nil }
	err := d.read(func() bool {
		return d.components != nil && !d.progressive && !slices.ContainsFunc(d.components, missing)
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.components, missing) {
		return nil, errors.New("a channel has no scan")
	}
	for _, c := range d.components {
		for i := range c.blocks {
			c.reconstruct(&c.blocks[i], i%c.columns, i/c.columns)
		}
		c.blocks = nil
	}
	return d.planes(), nil
}

// read takes in segments until the image ends, or done says that they are enough.
func (d *decoder) read(done func() bool) error {
	for scans := 0; !done(); {
		marker, err := d.nextMarker()
		switch {
		case err != nil:
			return err
		case marker == endImage && d.components == nil:
			return errors.New("it holds no image")
		case marker == endImage:
			return nil
		case marker < baseline || marker >= restart0 && marker <= startImage: // These have no segment.
			continue
		case marker == startScan:
			if scans++; scans > maxScans {
				return fmt.Errorf("it has over %d scans", maxScans)
			}
		}
		if len(d.rest) < 2 || len(d.rest) < int(binary.BigEndian.Uint16(d.rest)) {
			return io.ErrUnexpectedEOF
		}
		end := max(binary.BigEndian.Uint16(d.rest), 2)
		segment := d.rest[2:end]
		d.rest = d.rest[end:]
		if err := d.segment(marker, segment); err != nil {
			return err
		}
	}
	return nil
}

// nextMarker skips whatever comes before a marker, as libjpeg does.
func (d *decoder) nextMarker() (byte, error) {
	for i := 0; i+1 < len(d.rest); i++ {
		if marker := d.rest[i+1]; d.rest[i] == 0xff && marker != 0 && marker != 0xff {
			d.rest = d.rest[i+2:]
			return marker, nil
		}
	}
	return 0, io.ErrUnexpectedEOF
}

func (d *decoder) segment(marker byte, s []byte) error {
	switch {
	case marker == baseline || marker == extended || marker == progressive:
		d.progressive = marker == progressive
		return d.readFrame(s)
	case marker == huffmanDefs:
		return d.readHuffman(s)
	case marker <= lastFrame:
		return ErrUnsupported
	case marker == quantDefs:
		return d.readQuantisation(s)
	case marker == startScan:
		return d.readScan(s)
	case marker == restartDef && len(s) >= 2:
		d.interval = int(binary.BigEndian.Uint16(s))
	case marker == jfif && bytes.HasPrefix(s, []byte("JFIF\x00")):
		d.isJFIF = true
	case marker == app1:
		d.metadata = append(d.metadata, s)
	case marker == adobe && len(s) >= 12 && bytes.HasPrefix(s, []byte("Adobe")):
		d.transform = s[11:12]
	}
	return nil
}

func (d *decoder) readFrame(s []byte) error {
	if d.components != nil || len(s) < 6 || len(s) != 6+3*int(s[5]) || s[5] != 1 && s[5] != 3 && s[5] != 4 {
		return errors.New("bad frame header")
	} else if s[0] != 8 {
		return ErrUnsupported
	}
	d.Header = Header{int(binary.BigEndian.Uint16(s[1:])), int(binary.BigEndian.Uint16(s[3:])), int(s[5])}
	for field := range slices.Chunk(s[6:], 3) {
		c := &component{id: field[0], h: int(field[1] >> 4), v: int(field[1] & 15), table: field[2]}
		d.components, d.maxH, d.maxV = append(d.components, c), max(d.maxH, c.h), max(d.maxV, c.v)
	}
	for _, c := range d.components {
		if min(c.h, c.v) < 1 || max(c.h, c.v) > 4 || d.maxH%c.h != 0 || d.maxV%c.v != 0 || c.table > 3 {
			return errors.New("bad sampling factors")
		}
		c.width, c.height = divideUp(d.Width*c.h, d.maxH), divideUp(d.Height*c.v, d.maxV)
		c.columns, c.rows = c.h*divideUp(d.Width, 8*d.maxH), c.v*divideUp(d.Height, 8*d.maxV)
	}
	return nil
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func (d *decoder) readQuantisation(s []byte) error {
	for len(s) > 0 {
		width, index := 1+int(s[0]>>4), s[0]&15
		if width > 2 || index > 3 || len(s) < 1+64*width {
			return errors.New("bad quantisation table")
		}
		table := new([64]int32)
		for i, b := range s[1:][:64*width] {
			at := zigzag[i/width]
			table[at] = table[at]<<8 | int32(b)
		}
		d.quantisation[index], s = table, s[1+64*width:]
	}
	return nil
}
