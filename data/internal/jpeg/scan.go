package jpeg

import (
	"errors"
	"io"
	"slices"
)

// A block holds the cosine coefficients of 8×8 samples, row by row.
type block [64]int16

// zigzag gives the place in a block of each coefficient, in the order of the file.
var zigzag = func() (order [64]uint8) {
	n := 0
	for sum := range 15 {
		for i := max(0, sum-7); i <= min(sum, 7); i++ {
			if order[n] = uint8(8*i + sum - i); sum%2 == 0 {
				order[n] = uint8(8*(sum-i) + i)
			}
			n++
		}
	}
	return order
}()

// A scan codes some bits of a band of coefficients, of some components.
type scan struct {
	bits
	parts       []*part
	first, last int  // of the band
	shift       int  // the lowest bit that it codes
	refines     bool // whether earlier scans have given the higher bits
	emptyRun    int  // how many more blocks have no new coefficient in the band
}

// A part is a component in a scan.
type part struct {
	*component
	dc, ac   *huffman
	previous int32 // DC coefficient
}

var errScan = errors.New("bad scan header")

func (d *decoder) readScan(header []byte) error {
	if len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return errScan
	}
	s, band := &scan{last: 63}, header[len(header)-3:]
	if d.progressive {
		s.first, s.last, s.refines, s.shift = int(band[0]), int(band[1]), band[2]>>4 != 0, int(band[2]&15)
		if s.first > s.last || s.last > 63 || s.first == 0 && s.last != 0 || s.first > 0 && header[0] != 1 {
			return errScan
		}
	}
	unused := slices.Clone(d.components)
	for field := range slices.Chunk(header[1:len(header)-3], 2) {
		i := slices.IndexFunc(unused, func(c *component) bool { return c.id == field[0] })
		if i < 0 {
			return errScan
		}
		p := &part{component: unused[i], dc: d.huffman[0][field[1]>>4&3], ac: d.huffman[1][field[1]&3]}
		if s.first == 0 && !s.refines && p.dc == nil || s.last > 0 && p.ac == nil || d.quantisation[p.table] == nil {
			return errors.New("a table is missing")
		}
		if p.samples == nil {
			p.samples, p.quantisation = make([]uint8, 64*p.columns*p.rows), d.quantisation[p.table]
		}
		if p.blocks == nil && d.progressive {
			p.blocks = make([]block, p.columns*p.rows)
		}
		s.parts, unused = append(s.parts, p), slices.Delete(unused, i, i+1)
	}
	return d.readUnits(s)
}

// readUnits reads a scan's minimum coded units: single blocks if it has one component, and otherwise some of each.
func (d *decoder) readUnits(s *scan) error {
	alone, p := len(s.parts) == 1, s.parts[0]
	columns, rows := p.columns/p.h, p.rows/p.v
	if alone {
		columns, rows = divideUp(p.width, 8), divideUp(p.height, 8)
	}
	d.rest = s.fill(d.rest)
	for unit := range columns * rows {
		if d.interval > 0 && unit > 0 && unit%d.interval == 0 {
			if err := d.restart(s, (unit/d.interval-1)%8); err != nil {
				return err
			}
		}
		lost := s.exhausted() // Where a marker comes early, libjpeg leaves the remaining blocks as they are.
		for _, p := range s.parts {
			h, v := p.h, p.v
			if alone {
				h, v = 1, 1
			}
			for i := range h * v {
				s.readBlock(p, unit%columns*h+i%h, unit/columns*v+i/h, lost)
			}
		}
		if s.exhausted() && len(d.rest) < 2 {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}

// restart goes on after the restart marker of a number. If that is lost, it keeps in step as libjpeg does.
func (d *decoder) restart(s *scan, number int) error {
	for {
		before := d.rest
		marker, err := d.nextMarker()
		isRestart, ahead := marker >= restart0 && marker <= restart7, (int(marker)-number)&7
		switch {
		case err != nil:
			return err
		case marker < baseline || isRestart && ahead >= 6:
			continue
		case !isRestart || ahead == 1 || ahead == 2:
			d.rest = before[len(before)-len(d.rest)-2:] // The marker is a later interval's.
			if !s.exhausted() {
				s.fill(nil)
			}
		default:
			d.rest = s.fill(d.rest)
		}
		s.emptyRun = 0
		for _, p := range s.parts {
			p.previous = 0
		}
		return nil
	}
}

func (s *scan) readBlock(p *part, column, row int, lost bool) {
	if p.blocks == nil {
		var b block
		if !lost {
			s.readDC(p, &b)
			s.readAC(p, &b)
		}
		p.reconstruct(&b, column, row)
		return
	}
	switch b := &p.blocks[row*p.columns+column]; {
	case lost:
	case s.first == 0 && s.refines:
		b[0] |= int16(s.read(1) << s.shift)
	case s.first == 0:
		s.readDC(p, b)
	case s.refines:
		s.refineAC(p, b)
	case s.emptyRun > 0:
		s.emptyRun--
	default:
		s.readAC(p, b)
	}
}

func (s *scan) readDC(p *part, b *block) {
	p.previous += s.signed(s.symbol(p.dc) & 15)
	b[0] = int16(p.previous << s.shift)
}

// readAC reads runs of zeros, each with the coefficient after it.
func (s *scan) readAC(p *part, b *block) {
	for k := max(s.first, 1); k <= s.last; k++ {
		symbol := s.symbol(p.ac)
		zeros, size := symbol>>4, symbol&15
		if k += zeros; size > 0 {
			b[zigzag[min(k, 63)]&63] = int16(s.signed(size) << (s.shift & 15))
		} else if zeros < 15 {
			if p.blocks != nil {
				s.emptyRun = 1<<zeros + int(s.read(zeros)) - 1
			}
			return
		}
	}
}

// refineAC reads one more bit of a band: the coefficients that stop being zero, and a correction for each of the others.
func (s *scan) refineAC(p *part, b *block) {
	k := s.first
	for ; k <= s.last && s.emptyRun == 0; k++ {
		symbol, value := s.symbol(p.ac), int16(0)
		zeros := symbol >> 4
		if symbol&15 > 0 {
			value = int16((2*s.read(1) - 1) << s.shift)
		} else if zeros < 15 {
			s.emptyRun = 1<<zeros + int(s.read(zeros))
			break
		}
		if k = s.correct(b, k, zeros); value != 0 {
			b[zigzag[min(k, 63)]] = value
		}
	}
	if s.emptyRun > 0 {
		s.correct(b, k, len(b))
		s.emptyRun--
	}
}

// correct refines the coefficients from k on, passing so many zeros, and returns the place of the next zero.
func (s *scan) correct(b *block, k, zeros int) int {
	for bit := int16(1) << s.shift; k <= s.last; k++ {
		switch c := &b[zigzag[k]]; {
		case *c == 0 && zeros == 0:
			return k
		case *c == 0:
			zeros--
		case s.read(1) == 0 || *c&bit != 0:
		case *c > 0:
			*c += bit
		default:
			*c -= bit
		}
	}
	return k
}
