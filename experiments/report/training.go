package report

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/ledger"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/train"
)

// WriteTraining puts the curves of one training run in dir, as figures and as a table, and returns the paths of what it wrote.
func WriteTraining(dir string, run *results.Trained) (paths []string, _ error) {
	curve := func(name string, style int, measure func(train.Epoch) *float64) figure.Series {
		points := overEpochs(&run.Record, measure)
		if points == nil {
			name = ""
		}
		return figure.Series{Name: name, Style: style, Line: true, Markers: len(points) < 3, Points: points}
	}
	out := &folder{files: map[string][]byte{}}
	out.plots(chart("curves", "", "", []figure.Panel{
		{X: epochAxis, Y: figure.Percentages("Accuracy", 1), Series: []figure.Series{
			curve("training", 0, func(e train.Epoch) *float64 { return &e.Accuracy }),
			curve("validation", 1, func(e train.Epoch) *float64 { return e.ValidationAccuracy }),
			curve("under PGD", 2, func(e train.Epoch) *float64 { return e.PGDAccuracy }),
		}},
		{X: epochAxis, Y: figure.Axis{Label: "Training loss", Include: []float64{0}}, Series: []figure.Series{curve("", 0, func(e train.Epoch) *float64 { return &e.Loss })}},
	}))
	out.write("tables/history.csv", table.Table{Rows: lists.Each(run.History, func(e train.Epoch) table.Row {
		return table.Row{
			table.Plain("epoch", "", e.Epoch), table.Number("lr", "", &e.LR, short), table.Number("loss", "", &e.Loss, short),
			table.Number("accuracy", "", &e.Accuracy, percent), table.Number("validation_accuracy", "", e.ValidationAccuracy, percent),
			table.Number("pgd_accuracy", "", e.PGDAccuracy, percent), table.Number("seconds", "", &e.Seconds, short),
		}
	})}.CSV)
	if out.err != nil {
		return nil, out.err
	}
	for _, name := range slices.Sorted(maps.Keys(out.files)) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, ledger.Replace(dir, out.files)
}
