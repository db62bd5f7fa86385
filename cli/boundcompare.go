package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/table"
)

// A comparison is the bounds of several models.
type comparison struct {
	Models []*bounds.Report `json:"models"`     // as each has alone, in the order given
	Rows   []comparedBound  `json:"comparison"` // under one rule for γ
	Notes  []string         `json:"notes"`
}

// A comparedBound is a model's standard or robust bound.
type comparedBound struct {
	Model string `json:"model"`
	Bound string `json:"bound"`
	Depth int    `json:"d"`
	bounds.Value
	Gap *float64 `json:"gap"`

	name string // by which the table calls the model
}

var gammaRules = map[bounds.GammaRule]string{
	bounds.GivenGamma:      "γ is the given one for every model.",
	bounds.PercentileGamma: "In every row γ is the 5th percentile of the margins.",
	bounds.MedianGamma:     "In every row γ is the median of the positive margins, since in some the 5th percentile is not positive.",
}

func compare(paths []string, reports []*bounds.Report) comparison {
	out, names := comparison{Models: reports}, inputs.ModelNames(paths)
	var all []bounds.Bound
	add := func(i int, name string, b bounds.Bound, m bounds.Margins) {
		all, out.Rows = append(all, b), append(out.Rows, comparedBound{Model: paths[i], Bound: name, Depth: b.Depth, Gap: m.Gap, name: names[i]})
	}
	for i, r := range reports {
		add(i, "standard", r.Bounds.Standard, r.Clean)
	}
	for i, r := range reports {
		if r.Robust != nil {
			add(i, "robust", *r.Bounds.Robust, *r.Robust)
		}
	}
	for i, value := range bounds.Compare(all...) {
		all[i].Value, out.Rows[i].Value = value, value
	}
	standard, main := all[:len(reports)], all[len(all)-len(reports):]
	out.Notes = []string{gammaRules[all[0].GammaRule]}
	if share := max(bounds.DepthShare(standard...), bounds.DepthShare(main...)); share > 0.5 {
		out.Notes = append(out.Notes, fmt.Sprintf("This comparison mostly ranks depth: the number of layers accounts for %.0f%% of the differences "+
			"in the orders' logarithms. To compare ways of training, take networks of one depth.", 100*share))
	}
	if slices.ContainsFunc(all, func(b bounds.Bound) bool { return b.Residual != all[0].Residual }) {
		out.Notes = append(out.Notes, "Only the residual networks take Theorem 9's Φ, which adds 1 to each layer's norm, so their bounds are larger for that alone.")
	}
	if slices.ContainsFunc(all, func(b bounds.Bound) bool { return b.Log10Order == nil }) {
		out.Notes = append(out.Notes, "A row has no value where no margin is positive, or a layer is zero.")
	}
	return out
}

func (c comparison) print(w io.Writer) {
	first := c.Models[0]
	// Each model has the images that it was trained on.
	sizes := lists.Each(c.Models, func(r *bounds.Report) string { return fmt.Sprint(r.Clean.Train.N) })
	if len(slices.Compact(slices.Clone(sizes))) == 1 {
		sizes = sizes[:1]
	}
	fmt.Fprintf(w, "Xiao, Sun and Luo's bounds on the generalization gap, from %s %s images", names.Join(sizes), splitOf(first))
	if first.Robust != nil {
		fmt.Fprintf(w, "; robust under %v", first.Attack)
	}
	fmt.Fprintln(w, ".\nA smaller order is better. A vacuous bound guarantees nothing, and serves only to compare models.")
	fmt.Fprintln(w)
	table.Of(c.Rows, func(row comparedBound) table.Row {
		return slices.Concat(table.Row{table.Shown("model", row.name), table.Shown("bound", row.Bound), table.Shown("d", row.Depth)},
			valueCells(row.Value), table.Row{table.Percent("measured gap", row.Gap)})
	}).Print(w, "")
	fmt.Fprintln(w)
	for _, note := range c.Notes {
		fmt.Fprintln(w, note)
	}
	fmt.Fprintln(w, "Give one model alone to see its layers, and the assumptions that it breaks.")
}
