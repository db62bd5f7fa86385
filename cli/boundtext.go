package cli

import (
	"fmt"
	"io"
	"math"

	"github.com/advgap/advgap/cli/internal/format"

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

// format.Absent stands for an undefined value, which the notes explain.

// power prints a number from its logarithm to base 10, even one too large for a float64.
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
		fmt.Fprintf(w, "  %s eps\tcertified\tunbroken\t(the robust accuracy of %d %s images lies between)\n", b.Norm, b.N, b.Split)
		for _, p := range b.Points {
			fmt.Fprintf(w, "  %.3g\t%s\t%s\n", p.Eps, format.Percent(&p.Certified), format.Percent(&p.Attacked))
		}
	}
}

func printMargins(w io.Writer, r *bounds.Report) {
	fmt.Fprintln(w, "Margins\n  attack\tsplit\timages\t5th percentile\tmedian\taccuracy\tmeasured gap")
	rows := func(attack any, m bounds.Margins) {
		row := func(split string, d bounds.Distribution) {
			fmt.Fprintf(w, "  %v\t%s\t%d\t%.4g\t%.4g\t%s\t", attack, split, d.N, d.Percentiles[5], d.Percentiles[50], format.Percent(&d.Accuracy))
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
			theorem := fmt.Sprint(b.Theorem)
			if b.Residual {
				theorem += " and 9"
			}
			fmt.Fprintf(w, "  %s\t%s\t%s\t%.4g\t%.4g\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", []string{"standard", "robust", "FGM"}[i], theorem, b.Norm, b.B, b.Eps,
				format.Power(ownPhi(b.Value)), format.Digits(b.Gamma), share(b.MarginLoss), format.Power(b.Log10PhiByGamma2), format.Power(b.Log10Order), format.Power(b.Log10Explicit), verdict(b.Vacuous))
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
