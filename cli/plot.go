package cli

import (
	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/results"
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

func curveFigure(curve *results.Curve) figure.Figure {
	attack := curve.Points[0].Attack
	series := figure.Series{Name: attack.Name}
	for _, p := range curve.Points {
		series.Points = append(series.Points, figure.Point{X: *p.Eps, Y: *p.RobustAccuracy})
	}
	return figure.AgainstEps("Accuracy under attack", string(attack.Norm), series)
}

// matrixFigure draws the rows of a comparison's last attack.
func matrixFigure(out *results.Results) figure.Figure {
	groups := out.ByAttack(false)
	rows := groups[len(groups)-1]
	m := figure.Matrix{
		Title: "Transfer rate under " + rows[0].Evaluated.Attack.String(), RowLabel: "Substitute", ColumnLabel: "Target",
		Columns: out.Comparison.Targets, Starred: map[[2]int]bool{},
	}
	for _, row := range rows {
		var rates []*float64
		for j, t := range row.Transfers {
			if rates = append(rates, t.Rate.Value()); t.WhiteBox {
				m.Starred[[2]int{len(m.Rows), j}], m.ColumnLabel = true, "Target (* white-box)"
			}
		}
		m.Rows, m.Values = append(m.Rows, row.Arch), append(m.Values, rates)
	}
	return figure.HeatMap(m)
}
