package report

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
)

// Intervals and p-values here are SciPy's.

func TestResultsFile(t *testing.T) {
	stored := unmeasured(t, "quick")
	measure(stored.Substitutes[0], 90, 20, 10)
	measure(stored.Substitutes[1], 40, 35, 30)
	text := written(t, arrange(stored).results().CSV)
	contains(t, text, "dataset,arch,attack,norm,eps,beta,early_stop,seed,train_acc,test_acc,gen_err,eval_attack,target,rate,rate_int,rate_int_twin,",
		"\ncifar10,alexnet,fgm,l2,,inf,false,0,0.9,0.2,0.7,fgm,vgg,0.1,,,", "\ncifar10,alexnet,fgm,l2,,inf,true,0,,,,fgm,resnet,,,,,,,,,,,,,,,")
	rows := records(t, text)
	if len(rows) != 8 || rows[0]["rate_change_p"] != "" {
		t.Fatalf("got %d rows, the first %v", len(rows), rows[0])
	}
	for key, want := range map[string]float64{
		"beta": 1, "gen_err": 0.05, "rate": 0.3, "rate_low": 0.21894885294932764, "rate_high": 0.39584854633346667, "error_all": 0.44,
		"rate_change": 0.2, "rate_change_low": 0.1108160802762136, "rate_change_high": 0.28918391972378643, "rate_change_p": 3.5881996154785156e-05,
	} {
		got, err := strconv.ParseFloat(rows[2][key], 64)
		testkit.OK(t, err)
		testkit.Near(t, key, got, want, 1e-10)
	}
}

func TestSeedsGiveMeansAndPairs(t *testing.T) {
	stored := unmeasured(t, "quick", "seeds=[0, 1, 2, 3]", "beta=[inf, 1]", "early_stop=false", "targets=vgg16")
	for seed, fooled := range [][2]int{{10, 20}, {11, 24}, {12, 19}} {
		measure(stored.Substitutes[2*seed], 90, 20, fooled[0])
		measure(stored.Substitutes[2*seed+1], 40, 35, fooled[1])
	}
	measure(stored.Substitutes[6], 90, 20, 99) // its pair is not done, so it is in no comparison
	s := arrange(stored)
	contains(t, shown(s.transferTable()), "β=1 | operator | 3 | 40.0% | 35.0% | 5.0% | 21.0% [14.4, 27.6]", "β=∞ | – | 4 |")
	contains(t, shown(s.pairedTable()), "vgg16 | 3 | 11.0% | 21.0% | 10.0 [2.5, 17.5] | 0.029\n", "baseline by seed")
}

func TestCorrelationsSayWhenTheyMixNetworks(t *testing.T) {
	stored := unmeasured(t, "quick", "substitutes=[alexnet, inception]")
	for i, sub := range stored.Substitutes {
		measure(sub, 90-i, 20, 10+i)
	}
	contains(t, strings.Join(arrange(stored).findings(), "\n"), "Over these networks and regularisers together, Kendall's τ between Gen. Err. and the transfer rate is -1.00")
}

func TestEpochsAreWrittenInFull(t *testing.T) {
	if got := tenths(1234) + " " + tenths(13.0/3); got != "1234 4.3" {
		t.Errorf("got %s", got)
	}
}

func TestEqualGapsAreTies(t *testing.T) {
	stored := unmeasured(t, "quick", "beta=[inf, 1, 2, 3]", "targets=vgg16")
	for i, counts := range [][3]int{{90, 60, 1}, {40, 30, 4}, {35, 30, 7}, {70, 40, 1}, {30, 20, 0}} { // ranked as in the tests of Kendall
		measure(stored.Substitutes[i], counts[0], counts[1], counts[2])
	}
	s := arrange(stored)
	contains(t, shown(s.correlationTable()), "vgg16 | Gen. Err. | 5 | -0.471 | 0.367")
	contains(t, strings.Join(s.findings(), "\n"), "and the transfer rate is -0.47 on vgg16 (5 substitutes, p = 0.367, not significant).")
}

func TestAttacksOfOneNameAreToldApart(t *testing.T) {
	stored := unmeasured(t, "quick", "attacks=[{name: pgd, eps: 1, steps: 2}, {name: pgd, eps: 1, steps: 3}, {name: fgm, eps: 1}]")
	contains(t, shown(arrange(stored).transferTable()), "| pgd l2 1 steps=2 |", "| pgd l2 1 steps=3 |", "| fgm l2 1 |")
}

func TestPower(t *testing.T) {
	for log10, want := range map[float64]string{
		0: "1", math.Log10(437): "437", math.Log10(999.9): "1.00×10³", math.Log10(1.34e9): "1.34×10⁹", math.Log10(9.999e5): "1.00×10⁶",
		math.Log10(9.99e5): "9.99×10⁵", math.Log10(985): "985", 400.5: "3.16×10⁴⁰⁰", -4: "1.00×10⁻⁴",
	} {
		if got := power(log10); got != want {
			t.Errorf("10^%v is written %s, want %s", log10, got, want)
		}
	}
}

func TestRateIntNeedsEnoughImages(t *testing.T) {
	for n, want := range map[int]string{10: "| – | – | 10\n", 40: "| 25.0% [14.2, 40.2] | 0.0% [0.0, 8.8] | 40\n"} {
		stored := unmeasured(t, "quick", "beta=[inf, 1]", "early_stop=false", "targets=vgg16")
		measure(stored.Substitutes[0], 90, 20, 10)
		measure(stored.Substitutes[1], 40, 35, 30)
		clipped := stored.Substitutes[1].Transfers[0]
		clipped.RateInt, clipped.RateIntBaseline = eval.Rate{Of: n}, eval.Rate{Count: n / 4, Of: n}
		contains(t, shown(arrange(stored).rateIntTable()), want, "below 30")
	}
}

func TestThreeSubstitutesAreTooFewToTell(t *testing.T) {
	stored := unmeasured(t, "quick", "early_stop=false")
	for i, sub := range stored.Substitutes {
		measure(sub, 90-10*i, 20, 10+i)
	}
	findings := strings.Join(arrange(stored).findings(), "\n")
	contains(t, findings, "(3 substitutes, too few to tell)")
	lacks(t, findings, "not clearly different")
}

func TestWhiteBoxCellsAreMarkedAndLeftOut(t *testing.T) {
	stored := unmeasured(t, "quick", "targets=vgg16")
	for i, sub := range stored.Substitutes {
		measure(sub, 90-10*i, 20, 10+i)
	}
	own := stored.Substitutes[2].Transfers[0]
	own.WhiteBox, own.Rate = true, of100(100)
	s := arrange(stored)
	contains(t, shown(s.transferTable()), "100.0%* [", "* White-box")
	contains(t, shown(s.correlationTable()), "Gen. Err. | 3 | -1.000")
	if rows := records(t, written(t, s.results().CSV)); rows[2]["white_box"] != "true" || rows[1]["white_box"] != "false" {
		t.Errorf("got %v", rows)
	}
}

func TestEachSeedsOwnBetaIsReported(t *testing.T) {
	stored := unmeasured(t, "quick", "seeds=[0, 1]", "early_stop=false", "targets=vgg16")
	for i, sub := range stored.Substitutes { // Each seed has β of inf, 1 and 2.
		measure(sub, 90, 20, 10*(i+1))
		sub.Chosen = i == 1 || i == 5
	}
	contains(t, shown(arrange(stored).chosenTable()), "β=1, 2 (chosen) | operator | 2 | 70.0% | 40.0% ")
}
