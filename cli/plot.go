package cli

import (
	"reflect"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/figure"
)

// plotFlag names a figure's file, and refuses before any work one of an unknown format.
func plotFlag(what string) cli.Flag {
	return &cli.StringFlag{Name: "plot", Usage: "draw " + what + " in `FILE`: .pdf, .svg or .png", Action: func(_ *cli.Context, path string) error {
		return fault.In("--plot", figure.CheckName(path))
	}}
}

// plot saves a figure if --plot asks for it.
func plot(c *cli.Context, f figure.Figure) error {
	if !c.IsSet("plot") {
		return nil
	}
	return f.Save(c.String("plot"))
}

func curveFigure(curve *experiments.Curve) figure.Figure {
	attack := curve.Points[0].Attack
	series := figure.Series{Name: attack.Name}
	for _, p := range curve.Points {
		series.Points = append(series.Points, figure.Point{X: *p.Eps, Y: *p.RobustAccuracy})
	}
	return figure.AgainstEps("Accuracy under attack", string(attack.Norm), series)
}

// matrixFigure draws the rows of a comparison's last attack.
func matrixFigure(c *experiments.Comparison) figure.Figure {
	last := c.Rows[len(c.Rows)-1].Attack
	m := figure.Matrix{Title: "Transfer rate under " + last.String(), RowLabel: "Substitute", ColumnLabel: "Target", Columns: c.Targets, Starred: map[[2]int]bool{}}
	for _, row := range c.Rows {
		if !reflect.DeepEqual(row.Attack, last) {
			continue
		}
		var rates []*float64
		for j, t := range row.Targets {
			if rates = append(rates, t.Rate); t.WhiteBox {
				m.Starred[[2]int{len(m.Rows), j}], m.ColumnLabel = true, "Target (* white-box)"
			}
		}
		m.Rows, m.Values = append(m.Rows, row.Source), append(m.Values, rates)
	}
	return figure.HeatMap(m)
}
