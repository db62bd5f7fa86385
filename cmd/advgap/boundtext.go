package main

import (
	"fmt"
	"io"
	"math"

	"github.com/advgap/advgap/bounds"
)

// printBounds puts the details first, so that the bounds and what they mean stay on the screen.
func printBounds(w io.Writer, r *bounds.Report) {
	for i, section := range []func(io.Writer, *bounds.Report){
		printLayers, printPhi, printMeasures, printTransferBound, printBracket, printMargins, printTheorems, printNotes,
	} {
		if i > 0 {
			fmt.Fprintln(w)
		}
		section(w, r)
	}
}

// absent stands for an undefined value, which the notes explain.
const absent = "-"

// power prints a number from its logarithm to base 10, even one too large for a float64.
func power(log10 *float64) string {
	if log10 == nil {
		return absent
	}
	if exponent := math.Floor(*log10); math.Abs(exponent) > 300 {
		return fmt.Sprintf("%.3ge%+.0f", math.Pow(10, *log10-exponent), exponent)
	}
	return fmt.Sprintf("%.3g", math.Pow(10, *log10))
}

func digits(v *float64) string {
	if v == nil {
		return absent
	}
	return fmt.Sprintf("%.4g", *v)
}

func share(v *float64) string {
	if v == nil {
		return absent
	}
	return percent(v)
}

func verdict(vacuous *bool) string {
	if vacuous == nil {
		return absent
	}
	return map[bool]string{true: "yes", false: "no"}[*vacuous]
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
	fmt.Fprintf(w, "Spectral complexity Φ = %s", power(r.Log10Phi))
	if r.Log10PhiResidual != nil {
		fmt.Fprintf(w, ", or %s as a residual network", power(r.Log10PhiResidual))
	}
	fmt.Fprintln(w, "\n  largest factors\tspectral²\tstable rank\tshare of the ranks")
	for _, c := range r.Contributions[:min(most, len(r.Contributions))] {
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", c.Name, power(c.Log10Factor), digits(c.StableRank), share(c.Share))
	}
}

func printMeasures(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Neyshabur's measures over γ, and bounds, in the kernel convention")
	fmt.Fprintln(w, "  measure\tvalue\tbound\tvalue")
	for i, m := range r.Measures {
		fmt.Fprintf(w, "  %s\t%s", m.Name, power(m.Log10))
		if i < len(r.MeasureBounds) {
			fmt.Fprintf(w, "\t%s\t%s", r.MeasureBounds[i].Name, power(r.MeasureBounds[i].Log10))
		}
		fmt.Fprintln(w)
	}
}

func printTransferBound(w io.Writer, r *bounds.Report) {
	t := r.Transfer
	fmt.Fprintf(w, "Wang and Farnia's bound on an attack's generalization error, at τ = %g\n", t.Tau)
	fmt.Fprintln(w, "  L_w\tR_w\tR_V\tleast λ\torder\tvacuous")
	fmt.Fprintf(w, "  %s\t%s\t%s\t%s\t%s\t%s\n",
		power(t.Log10Lw), power(t.Log10Rw), power(t.Log10RV), power(t.Log10LeastLambda), power(t.Log10Order), verdict(t.Vacuous))
}

func printBracket(w io.Writer, r *bounds.Report) {
	fmt.Fprintf(w, "Proven Lipschitz bound L = %s\n", power(r.Log10Lipschitz))
	if b := r.Bracket; b != nil && len(b.Points) > 0 {
		fmt.Fprintf(w, "  %s eps\tcertified\tunbroken\t(the robust accuracy of %d %s images lies between)\n", b.Norm, b.N, b.Split)
		for _, p := range b.Points {
			fmt.Fprintf(w, "  %.3g\t%s\t%s\n", p.Eps, percent(&p.Certified), percent(&p.Attacked))
		}
	}
}

func printMargins(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Margins\n  attack\tsplit\timages\t5th percentile\tmedian\taccuracy\tmeasured gap")
	rows := func(attack any, m bounds.Margins) {
		row := func(split string, d bounds.Distribution) {
			fmt.Fprintf(w, "  %v\t%s\t%d\t%.4g\t%.4g\t%s\t", attack, split, d.N, d.Percentiles[5], d.Percentiles[50], percent(&d.Accuracy))
		}
		if row("train", m.Train); m.Test != nil {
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
			theorem := fmt.Sprint(b.Theorem, map[bool]string{true: " and 9"}[b.Residual])
			fmt.Fprintf(w, "  %s\t%s\t%s\t%.4g\t%.4g\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", []string{"standard", "robust", "FGM"}[i], theorem, b.Norm, b.B, b.Eps,
				power(ownPhi(b.Value)), digits(b.Gamma), share(b.MarginLoss), power(b.Log10PhiByGamma2), power(b.Log10Order), power(b.Log10Explicit), verdict(b.Vacuous))
		}
	}
	fmt.Fprintln(w, "  B and eps are in the units of normalised images. Φ is each theorem's own.")
}

// ownPhi is the logarithm of the Φ that a bound was made of, which Theorems 3 and 9 enlarge.
func ownPhi(v bounds.Value) *float64 {
	if v.Log10PhiByGamma2 == nil {
		return nil
	}
	return new(*v.Log10PhiByGamma2 + 2*math.Log10(*v.Gamma))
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
