package figure

import (
	"fmt"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Matrix is shares from 0 to 1, with a name for each row and column.
type Matrix struct {
	Title                 string
	RowLabel, ColumnLabel string // what the rows are, and the columns
	Rows, Columns         []string
	Values                [][]*float64    // by row; nil is undefined
	Starred               map[[2]int]bool // by row and column
}

// HeatMap prints each value as a percentage, on a blue that is white at 0 and full at 1.
func HeatMap(m Matrix) Figure {
	const cellWidth, cellHeight, line, longest = 34, 20, 14, 90
	m.Rows, m.Columns = fitAll(m.Rows, normal, longest), fitAll(m.Columns, normal, longest)
	left, below := line+widest(m.Rows, normal)+4, vg.Length(2*line)
	columnName := lettering(normal, text.XCenter, text.YTop)
	if widest(m.Columns, normal) > cellWidth-4 {
		columnName = lettering(normal, text.XRight, text.YCenter)
		columnName.Rotation, below = math.Pi/2, line+widest(m.Columns, normal)+6
	}
	width, height := vg.Length(len(m.Columns)*cellWidth), vg.Length(len(m.Rows)*cellHeight)
	overhang := max(0, measure(fit(m.Title, normal, columnWidth), normal)-width) / 2
	left = max(left, overhang)

	return Figure{left + width + overhang, below + height + line, func(c draw.Canvas) {
		grid := rectangle(c.Min.X+left, c.Min.Y+below, width, height)
		centre := grid.Min.Add(grid.Size().Scale(0.5))
		sideways := lettering(normal, text.XCenter, text.YTop)
		sideways.Rotation = math.Pi / 2
		c.FillText(sideways, vg.Point{X: grid.Min.X - widest(m.Rows, normal) - line - 4, Y: centre.Y}, m.RowLabel)
		c.FillText(lettering(normal, text.XCenter, text.YBottom), vg.Point{X: centre.X, Y: c.Min.Y}, m.ColumnLabel)
		c.FillText(lettering(normal, text.XCenter, text.YTop), vg.Point{X: centre.X, Y: c.Max.Y}, fit(m.Title, normal, columnWidth))
		for j, name := range m.Columns {
			c.FillText(columnName, vg.Point{X: grid.Min.X + (vg.Length(j)+0.5)*cellWidth, Y: grid.Min.Y - 3}, name)
		}
		for i, name := range m.Rows {
			y := grid.Max.Y - vg.Length(i+1)*cellHeight
			c.FillText(lettering(normal, text.XRight, text.YCenter), vg.Point{X: grid.Min.X - 4, Y: y + cellHeight/2}, name)
			for j, value := range m.Values[i] {
				cell(c, rectangle(grid.Min.X+vg.Length(j)*cellWidth+0.5, y+0.5, cellWidth-1, cellHeight-1), value, m.Starred[[2]int{i, j}])
			}
		}
	}}
}

func cell(c draw.Canvas, r vg.Rectangle, share *float64, starred bool) {
	shade, label, style := faint, "–", lettering(normal, text.XCenter, text.YCenter)
	if share != nil {
		shade, label = tint(palette[0], 0.04+0.96**share), fmt.Sprintf("%.1f%%", 100**share)
		if *share > 0.75 {
			style.Color = white
		}
	}
	if starred {
		label += "*"
	}
	fill(c, shade, r)
	c.FillText(style, r.Min.Add(r.Size().Scale(0.5)), label)
}
