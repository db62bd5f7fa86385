package figure

import (
	"strings"
	"unicode"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
)

// Type sizes, in points.
const (
	small  = 7
	normal = 8
)

func lettering(size vg.Length, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{
		Color: black, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: x, YAlign: y, Handler: plot.DefaultTextHandler,
	}
}

// fit puts a name on one line no wider than width, leaving out its middle if need be.
func fit(name string, size, width vg.Length) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, name))
	line := string(runes)
	for keep := min(len(runes)/2, 100); keep > 0 && measure(line, size) > width; keep-- {
		line = string(runes[:keep]) + "…" + string(runes[len(runes)-keep+1:])
	}
	return line
}

func measure(line string, size vg.Length) vg.Length { return lettering(size, 0, 0).Width(line) }

// outlined draws text as filled shapes, since gonum's PDF text has no Greek letters or arrows.
type outlined struct{ vg.Canvas }

func (o outlined) FillString(face font.Face, pen vg.Point, line string) {
	var buffer sfnt.Buffer
	var path vg.Path
	em := fixed.I(int(face.Face.UnitsPerEm()))
	scale := face.Font.Size / vg.Length(em)
	for i, r := range line {
		origin := pen.Add(vg.Point{X: face.Width(line[:i+len(string(r))]) - face.Width(string(r))}) // after kerning
		place := func(p fixed.Point26_6) vg.Point {
			return origin.Add(vg.Point{X: vg.Length(p.X) * scale, Y: -vg.Length(p.Y) * scale})
		}
		// A letter that the font lacks is glyph 0, a box; the embedded font has no other faults.
		glyph, _ := face.Face.GlyphIndex(&buffer, r)
		segments, _ := face.Face.LoadGlyph(&buffer, glyph, em, nil)
		var from vg.Point
		for _, segment := range segments {
			to := place(segment.Args[0])
			switch segment.Op {
			case sfnt.SegmentOpMoveTo:
				path.Move(to)
			case sfnt.SegmentOpLineTo:
				path.Line(to)
			default: // quadratic, which PDF has only as the equal cubic
				control := to.Scale(2.0 / 3)
				to = place(segment.Args[1])
				path.CubeTo(control.Add(from.Scale(1.0/3)), control.Add(to.Scale(1.0/3)), to)
			}
			from = to
		}
	}
	if path != nil {
		o.Fill(path)
	}
}
