package figure

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var (
	black = color.RGBA{0, 0, 0, 255}
	white = color.RGBA{255, 255, 255, 255}
	faint = color.RGBA{228, 228, 228, 255}
)

// palette is Okabe and Ito's, without the yellow, which is hard to see on white.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, black,
}

// markers are regular polygons: a disc, a square, a triangle, a diamond and a
// triangle on its tip. With the colours they make 35 pairs before one repeats.
var markers = []struct{ corners, rotation, radius float64 }{
	{16, 0, 2.4}, {4, 0.125, 3}, {3, 0.25, 3.3}, {4, 0, 3.1}, {3, 0.75, 3.3},
}

// Black is the [Series.Style] that has no colour.
const Black = 6

// Colors is how many consecutive styles differ in colour.
const Colors = Black + 1

func (s Series) color() color.RGBA { return palette[s.Style%len(palette)] }

func (s Series) line() draw.LineStyle {
	style := draw.LineStyle{Color: s.color(), Width: 1.1}
	if s.Dashed {
		style.Dashes = []vg.Length{3.5, 2}
	}
	return style
}

func (s Series) mark(c draw.Canvas, at vg.Point) {
	shape := markers[s.Style%len(markers)]
	var outline vg.Path
	for i := range int(shape.corners) {
		sin, cos := math.Sincos(2 * math.Pi * (shape.rotation + float64(i)/shape.corners))
		corner := at.Add(vg.Point{X: vg.Length(shape.radius * cos), Y: vg.Length(shape.radius * sin)})
		if i == 0 {
			outline.Move(corner)
		} else {
			outline.Line(corner)
		}
	}
	outline.Close()
	if c.SetColor(s.color()); s.Hollow {
		c.SetColor(white)
	}
	c.Fill(outline)
	c.SetLineStyle(draw.LineStyle{Color: s.color(), Width: 0.8})
	c.Stroke(outline)
}

// tint mixes a share of a colour with white.
func tint(c color.RGBA, share float64) color.RGBA {
	mix := func(v uint8) uint8 { return uint8(255 - share*float64(255-v)) }
	return color.RGBA{mix(c.R), mix(c.G), mix(c.B), 255}
}

func fill(c draw.Canvas, with color.Color, r vg.Rectangle) {
	c.SetColor(with)
	c.Fill(r.Path())
}

func rectangle(x, y, width, height vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: vg.Point{X: x, Y: y}, Max: vg.Point{X: x + width, Y: y + height}}
}
