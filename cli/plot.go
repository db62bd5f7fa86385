package cli

import (
	"slices"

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
	series := figure.Series{Name: attack.Label()}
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

// queryFigure draws, for each query attack, the share of the correctly classified images that it had broken by each number of queries.
func queryFigure(out *results.Results) figure.Figure {
	panel := figure.Panel{X: figure.Axis{Label: "Queries", Log: true}, Y: figure.Percentages("Success rate")}
	for i, row := range out.Substitutes {
		if q := row.Evaluated.Queries; q != nil {
			series := figure.Series{Name: row.Evaluated.Attack.Label(), Style: i, Line: true, Points: []figure.Point{{X: 1}}}
			for broken, queries := range append(slices.Clone(q.Counts), row.Evaluated.Attack.MostQueries()) {
				share := func(n int) float64 { return float64(min(n, len(q.Counts))) / max(row.Evaluated.Correct, 1) }
				series.Points = append(series.Points, figure.Point{X: float64(queries), Y: share(broken)}, figure.Point{X: float64(queries), Y: share(broken + 1)})
			}
			panel.Series = append(panel.Series, series)
		}
	}
	return figure.Chart(panel)
}
