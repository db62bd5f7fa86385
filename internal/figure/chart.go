package figure

import (
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Panel is one pair of axes.
type Panel struct {
	Title  string
	X, Y   Axis
	Series []Series
}

// A Series is points in one style. Those of one name share an entry in the legend.
type Series struct {
	Name   string // "" keeps it out of the legend
	Style  int    // picks the colour and the marker, from 0
	Points []Point

	Line, Markers  bool
	Dashed, Hollow bool
	Band           bool // shade the intervals, in place of error bars
}

// A Point has an interval on Y if High is above Low. One with a NaN is left out.
type Point struct{ X, Y, Low, High float64 }

// labelsWidth is what the Y axis takes of a panel, in points.
const labelsWidth = 35

// Chart lays panels out down a column of a paper, in pairs if there are many, over one legend. Those with one Y label share a scale.
func Chart(panels ...Panel) Figure {
	const gap = 8
	columns, height := 1, 2.1*vg.Inch
	if len(panels) > 1 {
		height = 1.55 * vg.Inch
	}
	if len(panels) > 3 {
		columns = 2
	}
	rows, width := (len(panels)+columns-1)/columns, columnWidth
	panelWidth := (width+gap)/vg.Length(columns) - gap
	heights, titles, names := map[string][]float64{}, []string{}, vg.Length(0)
	for _, panel := range panels {
		titles, names = append(titles, panel.Title), max(names, panel.X.upright(panelWidth-labelsWidth))
		_, _, ys := panel.finite()
		heights[panel.Y.Label] = append(heights[panel.Y.Label], ys...)
	}
	key, titles := newLegend(panels, width), fitAll(titles, small, panelWidth)
	return Figure{width, vg.Length(rows)*(height+names+gap) - gap + key.height(), func(c draw.Canvas) {
		plots := make([][]*plot.Plot, rows)
		for i := range plots {
			plots[i] = make([]*plot.Plot, columns)
		}
		for i, panel := range panels {
			panel.Title = titles[i]
			plots[i/columns][i%columns] = panel.plot(heights[panel.Y.Label], panelWidth, height)
		}
		tiles := plot.Align(plots, draw.Tiles{Rows: rows, Cols: columns, PadX: gap, PadY: gap}, draw.Crop(c, 0, 0, key.height(), 0))
		for i := range panels {
			plots[i/columns][i%columns].Draw(tiles[i/columns][i%columns])
		}
		key.draw(c)
	}}
}

// finite returns the panel less the points that cannot be drawn, and the values that its axes must reach.
func (p Panel) finite() (_ Panel, xs, ys []float64) {
	p.Series = slices.Clone(p.Series)
	for i, s := range p.Series {
		p.Series[i].Points = slices.DeleteFunc(slices.Clone(s.Points), func(pt Point) bool {
			sum := p.X.position(pt.X) + p.Y.position(pt.Y)
			return math.IsNaN(sum) || math.IsInf(sum, 0)
		})
		for _, pt := range p.Series[i].Points {
			if xs, ys = append(xs, pt.X), append(ys, pt.Y); pt.High > pt.Low {
				ys = append(ys, pt.Low, pt.High)
			}
		}
	}
	return p, xs, ys
}

func (p Panel) plot(ys []float64, width, height vg.Length) *plot.Plot {
	p, xs, _ := p.finite()
	out := plot.New()
	out.Title.Text, out.Title.Padding, out.Title.TextStyle.Font = p.Title, 4, lettering(small, 0, 0).Font
	if p.X.set(&out.X, xs, width-labelsWidth); p.X.Names == nil {
		thin(out.X.Tick.Marker.(plot.ConstantTicks), width-labelsWidth)
	}
	p.Y.set(&out.Y, ys, height)
	out.Add(plotter{p})
	return out
}

// A plotter draws what is inside a panel's axes.
type plotter struct{ Panel }

func (p plotter) Plot(c draw.Canvas, axes *plot.Plot) {
	toX, toY := axes.Transforms(&c)
	at := func(x, y float64) vg.Point { return vg.Point{X: toX(p.X.position(x)), Y: toY(p.Y.position(y))} }
	for _, tick := range axes.Y.Tick.Marker.Ticks(0, 0) {
		if tick.Value > axes.Y.Min {
			c.StrokeLine2(draw.LineStyle{Color: faint, Width: 0.5}, c.Min.X, toY(tick.Value), c.Max.X, toY(tick.Value))
		}
	}
	for _, s := range p.Series {
		var line, lower, upper []vg.Point
		for _, pt := range s.Points {
			if line = append(line, at(pt.X, pt.Y)); s.Band {
				lower, upper = append(lower, at(pt.X, pt.Low)), append(upper, at(pt.X, pt.High))
			} else if pt.High > pt.Low {
				errorBar(c, s, at(pt.X, pt.Low), at(pt.X, pt.High))
			}
		}
		slices.Reverse(upper)
		c.FillPolygon(tint(s.color(), 0.14), append(lower, upper...))
		if s.Line {
			c.StrokeLines(s.line(), line)
		}
	}
	for _, s := range p.Series {
		for _, pt := range s.Points {
			if s.Markers || s.Line && len(s.Points) == 1 {
				s.mark(c, at(pt.X, pt.Y))
			}
		}
	}
}

func errorBar(c draw.Canvas, s Series, low, high vg.Point) {
	wing := vg.Point{X: 1.8}
	c.StrokeLines(draw.LineStyle{Color: s.color(), Width: 0.6},
		[]vg.Point{low, high}, []vg.Point{low.Sub(wing), low.Add(wing)}, []vg.Point{high.Sub(wing), high.Add(wing)})
}
