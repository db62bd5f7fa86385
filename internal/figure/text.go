package figure

import (
	"fmt"
	"slices"

	"golang.org/x/image/font/sfnt"
	"golang.org/x/image/math/fixed"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/table"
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
	line := table.OneLine(name)
	runes := []rune(line)
	for keep := min(len(runes)/2, 100); keep > 0 && measure(line, size) > width; keep-- {
		line = string(runes[:keep]) + "…" + string(runes[len(runes)-keep+1:])
	}
	return line
}

// fitAll is [fit] for names that are read side by side: those that differ still do once they fit.
func fitAll(all []string, size, width vg.Length) []string {
	lines, alike := make([]string, len(all)), map[string][]string{}
	for i, name := range all {
		if lines[i] = fit(name, size, width); !slices.Contains(alike[lines[i]], name) {
			alike[lines[i]] = append(alike[lines[i]], name)
		}
	}
	for i, name := range all {
		group := alike[lines[i]]
		if len(group) == 1 {
			continue
		}
		cores := lists.Each(group, func(other string) string { return fit(core(other, group), size, width) })
		place := slices.Index(group, name)
		if lines[i] = cores[place]; len(slices.Compact(slices.Sorted(slices.Values(cores)))) < len(group) {
			lines[i] = fit(fmt.Sprintf("%d: %s", place+1, name), size, width)
		}
	}
	return lines
}

// core cuts a name down to where it differs from others, and a little around that.
func core(name string, others []string) string {
	const around = 6
	runes := []rune(name)
	head, tail := len(runes), len(runes)
	for _, text := range others {
		other, front, back := []rune(text), 0, 0
		for front < min(len(runes), len(other)) && runes[front] == other[front] {
			front++
		}
		for back < min(len(runes), len(other)) && runes[len(runes)-1-back] == other[len(other)-1-back] {
			back++
		}
		head, tail = min(head, front), min(tail, back)
	}
	if end := max(head, len(runes)-tail) + around; end < len(runes) {
		runes = append(runes[:end:end], '…')
	}
	if head > around {
		return "…" + string(runes[head-around:])
	}
	return string(runes)
}

// widest is the width of the longest line.
func widest(lines []string, size vg.Length) (width vg.Length) {
	for _, line := range lines {
		width = max(width, measure(line, size))
	}
	return width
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
