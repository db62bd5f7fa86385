package cli

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/figure"
)

// plotFlag names a figure's file, and refuses before any work one that could not be written.
func plotFlag(what string) cli.Flag {
	return &cli.StringFlag{Name: "plot", Usage: "draw " + what + " in `FILE`: .pdf, .svg or .png", Action: func(_ *cli.Context, path string) error {
		return fault.In("--plot", cmp.Or(figure.CheckName(path), atomicfile.Check(path)))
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
	return figure.Curve(string(attack.Norm), series)
}

func matrixFigure(matrix *experiments.Matrix) figure.Figure {
	m := figure.Matrix{Title: "Transfer rate under " + matrix.Attack.String(), RowLabel: "Substitute", ColumnLabel: "Target", Starred: map[[2]int]bool{}}
	var paths []string
	for i, row := range matrix.Rows {
		var rates []*float64
		for j, t := range row.Targets {
			if rates = append(rates, t.Rate); t.WhiteBox {
				m.Starred[[2]int{i, j}], m.ColumnLabel = true, "Target (* white-box)"
			}
		}
		paths, m.Values = append(paths, row.From), append(m.Values, rates)
	}
	for _, t := range matrix.Rows[0].Targets {
		paths = append(paths, t.Model)
	}
	names := shorten(paths)
	m.Rows, m.Columns = names[:len(matrix.Rows)], names[len(matrix.Rows):]
	return figure.HeatMap(m)
}

// shorten drops the folders, file name and ending that all of some paths share,
// so that runs/a/model.safetensors and runs/b/model.safetensors become a and b.
func shorten(paths []string) []string {
	names := slices.Clone(paths)
	drop := func(trim func(s, part string) string, part string) bool {
		if slices.ContainsFunc(names, func(name string) bool { return trim(name, part) == name || trim(name, part) == "" }) {
			return false
		}
		for i := range names {
			names[i] = trim(names[i], part)
		}
		return true
	}
	if !drop(strings.TrimSuffix, "/"+filepath.Base(names[0])) {
		drop(strings.TrimSuffix, filepath.Ext(names[0]))
	}
	for drop(strings.TrimPrefix, names[0][:strings.Index(names[0], "/")+1]) {
	}
	return names
}
