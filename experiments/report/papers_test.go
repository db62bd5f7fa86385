package report

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/testkit"
)

func TestPublishedRowsAddUp(t *testing.T) {
	if n := len(publishedRows()); n != 100 {
		t.Fatalf("got %d rows", n)
	}
	for _, row := range publishedRows() {
		if v := row.values; v[0] != nil {
			testkit.Near(t, strings.Join(row.key, " "), *v[0]-*v[1], *v[2], 0.0021) // the paper rounds each
		}
	}
}

func TestSpectralPreset(t *testing.T) {
	stored := unmeasured(t, "wang-farnia-spectral")
	for _, sub := range stored.Substitutes {
		sub.Chosen = sub.Beta.Value == 1.3
	}
	s := arrange(stored)
	if chosen, paired := len(s.chosenTable().Rows), len(s.pairedTable().Rows); chosen != 24*2 || paired != 24*5*2 || s.earlyStopTable().Rows != nil {
		t.Errorf("got %d rows at the chosen β and %d pairs", chosen, paired)
	}
	published := shown(s.publishedTable())
	contains(t, published,
		"cifar10 | alexnet | pgd l2 5% | β=1 | kernel | this run | – | – | – | – | –\ncifar10 | alexnet | pgd l2 5% | β=1 | kernel | their Table 5 | 86.1% | 51.9% | 34.2% | 16.2% | 13.9%\n",
		"cifar10 | inception | fgm linf 8/255 | β=1.3 | kernel | their Table 5 | 84.2% | 42.1% | 42.1% | 16.5% | 12.9%\n",
		"cifar100 | alexnet | pgd l2 5% | β=∞ | – | their Table 6 | 100.0% | 21.0% | 78.9% | – | –\n",
		"svhn | inception | pgd l2 5% | β=1 | kernel | their Table 1 | – | – | 11.5% | 33.9% | 31.3%\n")
	lacks(t, published, "†", "57.9%", "13.4% | 12.6%", "fgm l2 5% | β=1 | kernel | their Table 7", "svhn | inception | pgd l2 5% | β=2")
}

func TestEarlyStopPreset(t *testing.T) {
	s := arrange(unmeasured(t, "wang-farnia-early-stop"))
	if rows, beside := len(s.earlyStopTable().Rows), len(s.publishedTable().Rows); rows != 24 || beside != 48 {
		t.Errorf("got %d rows, and %d with the paper's", rows, beside)
	}
	published := shown(s.publishedTable())
	contains(t, published, "svhn | alexnet | fgm l2 5% | early stop | their Table 3 | 69.1% | 62.7% | 6.4% | 24.1% | 26.0%\n")
	lacks(t, published, "†", "Table 5")
}

func TestOtherSettingsAreMarked(t *testing.T) {
	for assignment, want := range map[string]string{
		"training.epochs=2":     "alexnet's training has epochs=2",
		"images.train=500":      "500 training images of cifar10, not 25000",
		"attacks.eps=0.5":       "pgd has eps=0.5",
		"substitutes.width=0.5": "inception has width=0.5",
		"targets=vgg11":         "vgg11 has arch=vgg11",
		"images.report=100":     "another choice of test images",
	} {
		published := shown(arrange(unmeasured(t, "wang-farnia-early-stop", assignment)).publishedTable())
		contains(t, published, "their Table 3 †", want)
		lacks(t, published, "their Table 3 |")
	}
	if rows := arrange(unmeasured(t, "demo")).publishedTable().Rows; rows != nil {
		t.Errorf("the paper has no figures for Fashion-MNIST, yet got %v", rows)
	}
}

// withBounds gives a substitute Φ/γ² and a gap. At the median margin, Φ/γ² is a hundredth.
func withBounds(sub *substitute, phiByGamma2, gap float64, rule bounds.GammaRule) {
	value := func(phi float64, rule bounds.GammaRule) bounds.Value {
		return bounds.Value{Gamma: new(1.0), GammaRule: rule, Log10PhiByGamma2: new(math.Log10(phi)), Log10Order: new(math.Log10(2 * phi)), Vacuous: new(true)}
	}
	bound := bounds.Bound{Value: value(phiByGamma2, rule), AtMedian: new(value(phiByGamma2/100, bounds.MedianGamma))}
	if rule == bounds.MedianGamma {
		bound.Value = *bound.AtMedian
	}
	measure := []bounds.Measure{{Name: "spectral_frobenius", Log10: new(math.Log10(50))}}
	if sub.Bounds = (&bounds.Report{Clean: bounds.Margins{Gap: &gap}, Bounds: bounds.Bounds{Standard: bound}, MeasureBounds: measure}); !sub.Attack.IsNone() {
		measure[0].Log10 = new(math.Log10(20))
		sub.Bounds.Robust, sub.Bounds.Bounds.Robust = &bounds.Margins{Gap: &gap}, &bound
		sub.Bounds.Clean.Gap, sub.Bounds.Bounds.Standard = nil, bounds.Bound{Value: value(1, bounds.PercentileGamma)}
	}
}

func TestAFinishedModelIsNotAdversariallyTrained(t *testing.T) {
	stored := unmeasured(t, "quick-bounds")
	if n := len(arrange(stored).contrasts()); n != 3 {
		t.Errorf("got %d contrasts, want one for each data set", n)
	}
	stored.Study.Substitutes[0].Model = "mine.safetensors"
	if contrasts := arrange(stored).contrasts(); contrasts != nil {
		t.Errorf("got %v", contrasts)
	}
}

func TestTheTableSaysWhatItAssumesOfAFinishedModel(t *testing.T) {
	const assumption = "take the study's training images as its own"
	stored := unmeasured(t, "quick-bounds")
	lacks(t, arrange(stored).transferTable().Notes[0], assumption)
	stored.Study.Substitutes[0].Model = "mine.safetensors"
	contains(t, arrange(stored).transferTable().Notes[0], assumption)
}

func TestXiaoPreset(t *testing.T) {
	stored := unmeasured(t, "xiao-table1")
	for i, numbers := range [][2]float64{{1e4, 0.01}, {3e4, 0.1}, {1e9, 0.1}, {1e8, 0.5}} {
		withBounds(stored.Substitutes[i], numbers[0], numbers[1], bounds.PercentileGamma)
	}
	s := arrange(stored)
	contains(t, shown(s.contrastTable()),
		"mnist | vgg19 (standard / adversarial), pgd linf 8/255 | 1.0% | 2.00×10⁴ | 10.0% | – | 6.00×10⁴ | percentile | 50 | 20 | percentile\n",
		"cifar10 | published VGG-19 † | 9.2% | 1.34×10⁹ | 51.4% | – | 5.97×10¹⁰ | – | – | – | –\n",
		"cifar100 | vgg19 (standard / adversarial), pgd linf 8/255 | – | – | – | – | – | – | – | – | –\n",
		"5th percentile of", "different recipes", "only the ordering")
	findings := s.findings()
	contains(t, findings[1], "On mnist", "a larger bound", "programs it has a smaller value (20 against 50)", "a larger gap (10.0% against 1.0%).")
	contains(t, findings[2], "On cifar10", "a smaller bound")
	lacks(t, strings.Join(findings, "\n"), "ordering") // There is one seed.
	if slices.ContainsFunc(findings, func(f string) bool { return strings.Contains(f, "cifar100") }) {
		t.Errorf("cifar100 is not measured, yet got %q", findings)
	}

	withBounds(stored.Substitutes[3], 1e8, 0.5, bounds.MedianGamma)
	// Only cifar10's pair takes the median.
	contains(t, shown(arrange(stored).contrastTable()), "| 6.00×10⁴ | percentile |", "10.0% | 2.00×10⁷ | 50.0% | – | 2.00×10⁶ | median |", "median of the positive")
	contains(t, strings.Join(arrange(stored).findings(), "\n"), "in 6 of 6 cases", "median of the positive", "flattened kernels")
}

func TestACollapsedNetworkGivesNoOrdering(t *testing.T) {
	stored := unmeasured(t, "xiao-table1")
	withBounds(stored.Substitutes[0], 1e4, 0.01, bounds.PercentileGamma)
	withBounds(stored.Substitutes[1], 3e4, 0, bounds.PercentileGamma)
	contains(t, strings.Join(arrange(stored).findings(), "\n"), "larger bound")
	stored.Substitutes[1].Collapsed = true
	lacks(t, findingsOf(stored), "larger bound")
}

func TestTheOrderingIsTestedOverSeeds(t *testing.T) {
	for want, ratios := range map[string][3]float64{
		"agrees with": {30, 31, 33}, "contradicts": {0.030, 0.031, 0.033}, "neither supports nor contradicts": {0.5, 3, 30},
	} {
		stored := unmeasured(t, "xiao-table1", "data=mnist", "seeds=[0, 1, 2]")
		for seed, ratio := range ratios {
			withBounds(stored.Substitutes[2*seed], 1e4, 0.01, bounds.PercentileGamma)
			withBounds(stored.Substitutes[2*seed+1], 1e4*ratio, 0.2+0.01*float64(seed), bounds.PercentileGamma)
		}
		contains(t, findingsOf(stored), "that "+want+" their ordering")
	}
}

func TestABoundsRowAddsUp(t *testing.T) {
	stored := unmeasured(t, "quick-bounds", "data=mnist", "attacks=none", "seeds=[0, 1]")
	for seed, gamma := range []float64{1, 100} {
		bound := bounds.Bound{Value: bounds.Value{Gamma: &gamma, GammaRule: bounds.PercentileGamma, Log10PhiByGamma2: new(4 - 2*math.Log10(gamma)), Vacuous: new(true)}}
		stored.Substitutes[seed].Bounds = &bounds.Report{Log10Phi: new(4.0), Bounds: bounds.Bounds{Standard: bound, FGM: &bound}}
	}
	s := arrange(stored)
	contains(t, shown(s.boundTable()), "| 1.00×10⁴ | 10 | percentile | – | 100 |", "5th percentile of")
	contains(t, strings.Join(s.findings(), "\n"), "in 2 of 2 cases") // Theorem 3 has no row
	lacks(t, shown(s.boundTable())+strings.Join(s.findings(), "\n"), "flattened", "median")

	for _, sub := range stored.Substitutes { // A residual network's bounds are made of Theorem 9's Φ.
		sub.Bounds.Log10Phi, sub.Bounds.Log10PhiResidual = new(1.0), new(4.0)
	}
	s = arrange(stored)
	contains(t, shown(s.boundTable()), "| 1.00×10⁴ | 10 | percentile | – | 100 |")
	if row := records(t, written(t, s.results().CSV))[0]; row["log10_phi"] != "4" || row["log10_phi_by_gamma2"] != "4" {
		t.Errorf("got %v", row)
	}
}

func TestTheOrderingDoesNotDependOnTheNormalisation(t *testing.T) {
	stored := unmeasured(t, "xiao-table1")
	standard, adversarial := stored.Substitutes[0], stored.Substitutes[1]
	withBounds(standard, 1e4, 0.01, bounds.PercentileGamma)
	withBounds(adversarial, 16e4, 0.1, bounds.PercentileGamma) // Raw pixels have a quarter of the norm.
	standard.Bounds.Bounds.Standard.B, adversarial.Bounds.Bounds.Robust.B, adversarial.Bounds.Bounds.Robust.Eps = 4, 0.75, 0.25
	adversarial.Bounds.Bounds.Robust.Log10Order = standard.Bounds.Bounds.Standard.Log10Order
	s := arrange(stored)
	testkit.Near(t, "log10 (B+ε)²Φ/γ²", *s.complexity(adversarial), *s.complexity(standard), 1e-12)
	contains(t, s.findings()[1], "the same bound")
	for _, n := range stored.Study.Substitutes {
		if n.Training.Augment {
			t.Errorf("%s is augmented, though Xiao's program draws its augmentation once", n.Name)
		}
	}
}

func TestPublishedRowsStandOnlyBesideKernelClipping(t *testing.T) {
	published := shown(arrange(unmeasured(t, "wang-farnia-spectral", "clip_kernel=false")).publishedTable())
	contains(t, published, "β=∞ | – | their Table 5", "clip_kernel: true takes the paper's reading")
	lacks(t, published, "operator |")
}
