package cli

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/cli/internal/format"
)

// printBounds opens with what the bound means, and ends with the bounds and their notes, which stay on the screen.
func printBounds(w io.Writer, r *bounds.Report) {
	for i, section := range []func(io.Writer, *bounds.Report){
		printMeaning, printLayers, printPhi, printMeasures, printTransferBound, printBracket, printMargins, printTheorems, printNotes,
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
	fmt.Fprintf(w, "The %s bound has the order %s. It limits how far the error on new images%s can exceed\n", name, format.Power(b.Log10Order), under)
	fmt.Fprintf(w, "the share of %s images with a margin of at most γ = %s, which is %s.\n", splitOf(r), format.Digits(b.Gamma), share(b.MarginLoss))
	switch {
	case b.Vacuous == nil:
		fmt.Fprint(w, "The order leaves the theorem's constants out, so it guarantees nothing.")
	case *b.Vacuous:
		fmt.Fprint(w, "An error is never above 1, so the bound is vacuous: it can compare models, and guarantees nothing.")
	default:
		fmt.Fprintf(w, "With its constants the bound is %s, which is not vacuous.", format.Power(b.Log10Explicit))
	}
	if margins.Gap != nil {
		fmt.Fprintf(w, " The measured gap is %s.", share(margins.Gap))
	}
	weights, divisor := *b.Log10Phi()/2, math.Log10(*b.Gamma*math.Sqrt(float64(b.M)))
	fmt.Fprintf(w, "\nWhat drives it:\n  × %s\tthe weights, √Φ: the norms of d = %d layers multiply, and the largest is that of %s\n",
		format.Power(&weights), b.Depth, r.Contributions[0].Name)
	fmt.Fprintf(w, "  × %s\tthe sizes: of the images, B + ε, and of the network, d and h\n", format.Power(new(*b.Log10Order-weights+divisor)))
	fmt.Fprintf(w, "  ÷ %s\tthe margin γ, times the root of the m = %d %s images\n", format.Power(&divisor), b.M, splitOf(r))
}

// splitOf is the word for the theorems' images.
func splitOf(r *bounds.Report) string { return cmp.Or(r.Split, "training") }

func share(v *float64) string {
	if v == nil {
		return format.Absent
	}
	return format.Percent(v)
}

func verdict(vacuous *bool) string {
	if vacuous == nil {
		return format.Absent
	}
	if *vacuous {
		return "yes"
	}
	return "no"
}

func printLayers(w io.Writer, r *bounds.Report) {
	fmt.Fprintf(w, "Layer norms, in the %s convention, with batch norms folded in\n", r.Convention)
	fmt.Fprintln(w, "  layer\tspectral\tproven at most\tFrobenius\t(2,1)\tunits")
	for _, l := range r.Layers {
		fmt.Fprintf(w, "  %s\t%.5g\t%.5g\t%.5g\t%.5g\t%d\n", l.Name, l.Spectral, l.SpectralUpper, l.Frobenius, l.Norm21, l.Units)
	}
}

func printPhi(w io.Writer, r *bounds.Report) {
	const most = 5
	fmt.Fprintf(w, "Spectral complexity Φ = %s", format.Power(r.Log10Phi))
	if r.Log10PhiResidual != nil {
		fmt.Fprintf(w, ", or %s as a residual network", format.Power(r.Log10PhiResidual))
	}
	fmt.Fprintln(w, "\n  largest factors\tspectral²\tstable rank\tshare of the ranks")
	for _, c := range r.Contributions[:min(most, len(r.Contributions))] {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", c.Name, format.Power(c.Log10Factor), format.Digits(c.StableRank), share(c.Share))
	}
}

func printMeasures(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Neyshabur's measures over γ, and bounds, in the kernel convention")
	fmt.Fprintln(w, "  measure\tvalue\tbound\tvalue")
	for i, m := range r.Measures {
		fmt.Fprintf(w, "  %s\t%s", m.Name, format.Power(m.Log10))
		if i < len(r.MeasureBounds) {
			fmt.Fprintf(w, "\t%s\t%s", r.MeasureBounds[i].Name, format.Power(r.MeasureBounds[i].Log10))
		}
		fmt.Fprintln(w)
	}
}

func printTransferBound(w io.Writer, r *bounds.Report) {
	t := r.Transfer
	fmt.Fprintf(w, "Wang and Farnia's bound on an attack's generalization error, at τ = %g\n", t.Tau)
	fmt.Fprintln(w, "  L_w\tR_w\tR_V\tleast λ\torder\tvacuous")
	fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\t%s\n",
		format.Power(t.Log10Lw), format.Power(t.Log10Rw), format.Power(t.Log10RV), format.Power(t.Log10LeastLambda), format.Power(t.Log10Order), verdict(t.Vacuous))
}

func printBracket(w io.Writer, r *bounds.Report) {
	fmt.Fprintf(w, "Proven Lipschitz bound L = %s\n", format.Power(r.Log10Lipschitz))
	if b := r.Bracket; b != nil && len(b.Points) > 0 {
		fmt.Fprintf(w, "  %s eps\tcertified\tunbroken\t(the robust accuracy of %d %s images lies between; by %s)\n", b.Norm, b.N, b.Split, strings.Join(b.Methods, ", "))
		for _, p := range b.Points {
			fmt.Fprintf(w, "  %.6g\t%s\t%s\n", p.Eps, format.Percent(&p.Certified), format.Percent(&p.Attacked))
		}
	}
}

func printMargins(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Margins\n  attack\tsplit\timages\t5th percentile\tmedian\taccuracy\tmeasured gap")
	rows := func(attack any, m bounds.Margins) {
		row := func(split string, d bounds.Distribution) {
			fmt.Fprintf(w, "  %v\t%s\t%d\t%.4g\t%.4g\t%s\t", attack, split, d.N, d.Percentiles[5], d.Percentiles[50], format.Percent(&d.Accuracy))
		}
		if row(cmp.Or(r.Split, "train"), m.Train); m.Test != nil {
			fmt.Fprintln(w)
			row("test", *m.Test)
		}
		fmt.Fprintln(w, share(m.Gap))
	}
	if rows("none", r.Clean); r.Robust != nil {
		rows(r.Attack, *r.Robust)
	}
}

func printTheorems(w io.Writer, r *bounds.Report) {
	standard := r.Bounds.Standard
	fmt.Fprintf(w, "Xiao, Sun and Luo's bounds on the gap, with d = %d, h = %d, m = %d and δ = %g\n", standard.Depth, standard.Width, standard.M, r.Delta)
	fmt.Fprintln(w, "  bound\ttheorem\tnorm\tB\teps\tΦ\tγ\tmargin loss\tΦ/γ²\torder\texplicit\tvacuous")
	for i, b := range []*bounds.Bound{&standard, r.Bounds.Robust, r.Bounds.FGM} {
		if b != nil {
			theorem := fmt.Sprint(b.Theorem)
			if b.Residual {
				theorem += " and 9"
			}
			fmt.Fprintf(w, "  %s\t%s\t%s\t%.4g\t%.4g\t%s\n", []string{"standard", "robust", "FGM"}[i], theorem, b.Norm, b.B, b.Eps, valueCells(b.Value))
		}
	}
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
