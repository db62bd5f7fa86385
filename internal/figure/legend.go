package figure

import (
	"slices"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A legend is rows of entries under the panels, where it covers nothing.
type legend [][]Series

// The parts of an entry, in points.
const (
	sampleWidth = 18
	entryGap    = 14
	rowHeight   = 12
)

func newLegend(panels []Panel, width vg.Length) (rows legend) {
	var entries []Series
	var named []string
	for _, panel := range panels {
		for _, s := range panel.Series {
			if s.Name != "" && !slices.Contains(named, s.Name) {
				entries, named = append(entries, s), append(named, s.Name)
			}
		}
	}
	for i, name := range fitAll(named, normal, width-sampleWidth-entryGap) {
		s := entries[i]
		if s.Name = name; rows == nil || rowWidth(rows[len(rows)-1]...)+rowWidth(s) > width {
			rows = append(rows, nil)
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], s)
	}
	return rows
}

func rowWidth(row ...Series) (width vg.Length) {
	for _, s := range row {
		width += sampleWidth + measure(s.Name, normal) + entryGap
	}
	return width
}

func (l legend) height() vg.Length { return vg.Length(len(l)*rowHeight + 4*min(len(l), 1)) }

func (l legend) draw(c draw.Canvas) {
	for i, row := range l {
		x, y := c.Center().X-(rowWidth(row...)-entryGap)/2, c.Min.Y+(vg.Length(len(l)-i)-0.5)*rowHeight
		for _, s := range row {
			if s.Band {
				fill(c, tint(s.color(), 0.14), rectangle(x, y-3.5, sampleWidth, 7))
			}
			if s.Line {
				c.StrokeLine2(s.line(), x, y, x+sampleWidth, y)
			}
			if s.Markers {
				s.mark(c, vg.Point{X: x + sampleWidth/2, Y: y})
			}
			c.FillText(lettering(normal, text.XLeft, text.YCenter), vg.Point{X: x + sampleWidth + 3, Y: y}, s.Name)
			x += rowWidth(s)
		}
	}
}
