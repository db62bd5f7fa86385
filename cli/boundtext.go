package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/table"
)

// printBounds opens with what the bound means, and ends with the bounds and their notes, which stay on the screen.
func printBounds(w io.Writer, r *bounds.Report) {
	for i, section := range []func(io.Writer, *bounds.Report){
		printMeaning, printLayers, printPhi, printMeasures, printTransferBound,
		printAccuracyBounds, printMargins, printTheorems, printNotes,
	} {
		if i > 0 {
			fmt.Fprintln(w)
		}
		section(w, r)
	}
}

// printMeaning explains the robust bound if there is one, and else the standard one.
func printMeaning(w io.Writer, r *bounds.Report) {
	b, margins, name, under := r.Bounds.Standard, r.Clean, "standard", ""
	if robust := r.Bounds.Robust; robust != nil && robust.Log10Order != nil {
		b, margins, name, under = *robust, *r.Robust, "robust", fmt.Sprintf(" under %v", r.Attack)
	}
	if b.Log10Order == nil {
		fmt.Fprintln(w, "This model has no bound on its generalization gap; the notes at the end say why.")
		return
	}
	fmt.Fprintf(w, "The %s bound has the order %s. It limits how far the error on new images%s can exceed\n", name, power(b.Log10Order), under)
	fmt.Fprintf(w, "the share of %s images with a margin of at most γ = %s, which is %s.\n", splitOf(r), table.Digits("", b.Gamma, 4), percent(b.MarginLoss))
	switch {
	case b.Vacuous == nil:
		fmt.Fprint(w, "The order leaves the theorem's constants out, so it guarantees nothing.")
	case *b.Vacuous:
		fmt.Fprint(w, "An error is never above 1, so the bound is vacuous: it can compare models, and guarantees nothing.")
	default:
		fmt.Fprintf(w, "With its constants the bound is %s, which is not vacuous.", power(b.Log10Explicit))
	}
	if margins.Gap != nil {
		fmt.Fprintf(w, " The measured gap is %s.", percent(margins.Gap))
	}
	weights, divisor := *b.Log10Phi()/2, math.Log10(*b.Gamma*math.Sqrt(float64(b.M)))
	fmt.Fprintf(w, "\nWhat drives it:\n  × %s\tthe weights, √Φ: the norms of d = %d layers multiply, and the largest is that of %s\n",
		power(&weights), b.Depth, r.Contributions[0].Name)
	fmt.Fprintf(w, "  × %s\tthe sizes: of the images, B + ε, and of the network, d and h\n", power(new(*b.Log10Order-weights+divisor)))
	fmt.Fprintf(w, "  ÷ %s\tthe margin γ, times the root of the m = %d %s images\n", power(&divisor), b.M, splitOf(r))
}

// splitOf is the word for the theorems' images.
func splitOf(r *bounds.Report) string { return cmp.Or(r.Split, "training") }

func printLayers(w io.Writer, r *bounds.Report) {
	fmt.Fprintf(w, "Layer norms, in the %s convention, with batch norms folded in\n", r.Convention)
	table.Of(r.Layers, func(l bounds.Layer) table.Row {
		return table.Row{
			table.Shown("layer", l.Name), table.Digits("spectral", &l.Spectral, 5), table.Digits("proven at most", new(roundUp(l.SpectralUpper, 5)), 5),
			table.Digits("Frobenius", &l.Frobenius, 5), table.Digits("(2,1)", &l.Norm21, 5), table.Shown("units", l.Units),
		}
	}).Print(w, "  ")
}

func printPhi(w io.Writer, r *bounds.Report) {
	const most = 5
	fmt.Fprintf(w, "Spectral complexity Φ = %s", power(r.Log10Phi))
	if r.Log10PhiResidual != nil {
		fmt.Fprintf(w, ", or %s as a residual network", power(r.Log10PhiResidual))
	}
	fmt.Fprintln(w)
	table.Of(r.Contributions[:min(most, len(r.Contributions))], func(c bounds.Contribution) table.Row {
		return table.Row{
			table.Shown("largest factors", c.Name), table.Power("spectral²", c.Log10Factor),
			table.Digits("stable rank", c.StableRank, 4), table.Percent("share of the ranks", c.Share),
		}
	}).Print(w, "  ")
}

func printMeasures(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Neyshabur's measures over γ, and bounds, in the kernel convention")
	table.Of(r.Measures, func(m bounds.Measure) table.Row {
		return table.Row{table.Shown("measure", m.Name), table.Power("value", m.Log10)}
	}).Print(w, "  ")
	table.Of(r.MeasureBounds, func(m bounds.Measure) table.Row {
		return table.Row{table.Shown("bound", m.Name), table.Power("value", m.Log10)}
	}).Print(w, "  ")
}

func printTransferBound(w io.Writer, r *bounds.Report) {
	t := r.Transfer
	fmt.Fprintf(w, "Wang and Farnia's bound on an attack's generalization error, at τ = %g\n", t.Tau)
	table.Table{Rows: []table.Row{{
		table.Power("L_w", t.Log10Lw), table.Power("R_w", t.Log10Rw), table.Power("R_V", t.Log10RV),
		table.Power("least λ", t.Log10LeastLambda), table.Power("order", t.Log10Order), vacuousCell(t.Vacuous),
	}}}.Print(w, "  ")
}

func vacuousCell(vacuous *bool) table.Cell {
	if vacuous == nil {
		return table.Shown("vacuous", nil)
	}
	return table.Shown("vacuous", map[bool]string{true: "yes", false: "no"}[*vacuous])
}

// valueCells are the columns from Φ to vacuous.
func valueCells(v bounds.Value) table.Row {
	return table.Row{
		table.Power("Φ", v.Log10Phi()), table.Digits("γ", v.Gamma, 4), table.Percent("margin loss", v.MarginLoss), table.Power("Φ/γ²", v.Log10PhiByGamma2),
		table.Power("order", v.Log10Order), table.Power("explicit", v.Log10Explicit), vacuousCell(v.Vacuous),
	}
}

func printAccuracyBounds(w io.Writer, r *bounds.Report) {
	fmt.Fprintf(w, "Proven Lipschitz bound L = %s\n", powerAtMost(r.Log10Lipschitz))
	if b := r.Bracket; b != nil && len(b.Points) > 0 {
		fmt.Fprintf(w, "Lower and upper bounds on the robust accuracy of %d %s images, by %s\n", b.N, b.Split, strings.Join(b.Methods, ", "))
		table.Of(b.Points, func(p bounds.Point) table.Row {
			certified, unbroken := outward(p.Certified, p.Attacked)
			return table.Row{
				table.Digits(string(b.Norm)+" eps", &p.Eps, 6),
				table.Percent("certified", certified), table.Percent("unbroken", unbroken),
			}
		}).Print(w, "  ")
	}
}

func printMargins(w io.Writer, r *bounds.Report) {
	var t table.Table
	add := func(attack, split string, d bounds.Distribution, gap *float64) {
		t.Rows = append(t.Rows, table.Row{
			table.Shown("attack", attack), table.Shown("split", split), table.Shown("images", d.N), table.Digits("5th percentile", new(d.Percentiles[5]), 4),
			table.Digits("median", new(d.Percentiles[50]), 4), table.Percent("accuracy", &d.Accuracy), table.Percent("measured gap", gap),
		})
	}
	for i, m := range []*bounds.Margins{&r.Clean, r.Robust} {
		if attack := []string{"none", r.Attack.String()}[i]; m != nil {
			if add(attack, cmp.Or(r.Split, "train"), m.Train, nil); m.Test != nil {
				add(attack, "test", *m.Test, m.Gap)
			}
		}
	}
	fmt.Fprintln(w, "Margins")
	t.Print(w, "  ")
}

func printTheorems(w io.Writer, r *bounds.Report) {
	standard := r.Bounds.Standard
	fmt.Fprintf(w, "Xiao, Sun and Luo's bounds on the gap, with d = %d, h = %d, m = %d and δ = %g\n", standard.Depth, standard.Width, standard.M, r.Delta)
	var t table.Table
	for i, b := range []*bounds.Bound{&standard, r.Bounds.Robust, r.Bounds.FGM} {
		if b != nil {
			theorem := fmt.Sprint(b.Theorem)
			if b.Residual {
				theorem += " and 9"
			}
			t.Rows = append(t.Rows, append(table.Row{
				table.Shown("bound", []string{"standard", "robust", "FGM"}[i]), table.Shown("theorem", theorem), table.Shown("norm", b.Norm),
				table.Digits("B", &b.B, 4), table.Digits("eps", &b.Eps, 4),
			}, valueCells(b.Value)...))
		}
	}
	t.Print(w, "  ")
	fmt.Fprintln(w, "  B and eps are in the units of normalised images. Φ is each theorem's own.")
}

func printNotes(w io.Writer, r *bounds.Report) {
	headings := map[bounds.NoteKind]string{
		bounds.VacuousNote: "Vacuous", bounds.AssumptionNote: "Broken assumptions", bounds.EstimateNote: "Estimates", bounds.UndefinedNote: "Left out",
	}
	for _, kind := range []bounds.NoteKind{bounds.VacuousNote, bounds.AssumptionNote, bounds.EstimateNote, bounds.UndefinedNote} {
		heading := headings[kind] + "\n"
		for _, note := range r.Notes {
			if note.Kind == kind {
				fmt.Fprintf(w, "%s  - %s\n", heading, note.Text)
				heading = ""
			}
		}
	}
}
