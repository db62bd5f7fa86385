package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
)

const epsUsage = "the budget `E`, on pixels in [0,1]: 0.5, 8/255, or 5% of the training images' mean norm"

func attackFlags(a *attacks.Settings) []cli.Flag {
	return attackFlagsWith(a, flags.Value("attack", &a.Name, "", attackUsage()), flags.Value("eps", &a.Eps, "", epsUsage))
}

func attackUsage() string {
	var choices []string
	for _, d := range attacks.Definitions() {
		choices = append(choices, described(d.Name, d.Usage))
	}
	return "`NAME`: " + strings.Join(choices, ", ") + "; transfer attacks combine, as in mi+di+ti (default: none)"
}

func attackFlagsWith(a *attacks.Settings, name, eps cli.Flag) []cli.Flag {
	common := flags.Group("Attack",
		name,
		flags.Value("norm", &a.Norm, "", "`NORM`: l2, linf, or for fgm and pgd l1 (default: l2)"),
		eps,
		flags.Value("steps", &a.Steps, "positive", "`N` steps (default: the attack's own, such as 15 for pgd and mi, 10 for admix, 100 for apgd and 5000 for square)"),
		flags.Value("gradients", &a.Gradients, "positive", "give each attack at most `N` gradients for each image, by scaling its copies or else its steps"),
		flags.Value("step-size", &a.StepSize, "", "each step's `SIZE` (default: 1.5·eps/steps for pgd)"),
		flags.Toggle("random-start", &a.RandomStart, "start from a random point of the ball"),
		flags.Value("restarts", &a.Restarts, "positive", "make `N` runs from random points, and keep each image's worst (default: 1)"),
		flags.Value("loss", &a.Loss, "", "the `LOSS` that fgm, pgd or a transfer attack climbs: ce, margin or kl (default: ce)"),
		flags.Value("target-class", &a.TargetClass, "", "aim at `CLASS`: its number, random, least-likely, or data for the table's own (default: any wrong one)"),
		flags.Toggle("exhaustive", &a.Exhaustive, "keep attacking images that have fallen, to find their least margins"),
	)
	return append(common, flags.Group("Settings of particular attacks", append([]cli.Flag{
		flags.Value("attack-momentum", &a.Momentum, "positive", "the decay `M` of the momentum (default: 1, and 0.5 for mef)"),
		flags.Value("neighbors", &a.Neighbors, "positive", "vmi averages over `N` neighbours (default: 20)"),
		flags.Value("diversity", &a.Diversity, "positive", "di resizes with probability `P` (default: 0.5)"),
		flags.Value("kernel", &a.Kernel, "positive", "ti smooths with a Gaussian of this odd `SIDE` (default: 5)"),
		flags.Value("scales", &a.Scales, "positive", "si and admix average over `N` scales (default: 5)"),
		flags.Value("degrees", &a.Degrees, "natural", "spatial turns by up to `D` degrees (default: 30)"),
		flags.Value("shift", &a.Shift, "natural", "spatial shifts by up to `P` pixels (default: 3)"),
		flags.Value("lambda", &a.Lambda, "positive", "the attack lambda's penalty `V`, in normalised units"),
	}, flags.Options(attacks.Options(), &a.Options)...)...)...)
}

// printGradients states what an attack costs, if it is known.
func printGradients(w io.Writer, attack attacks.Settings) {
	if n := attack.GradientCount(); n != nil && !attack.IsNone() {
		most := ""
		if *n > 0 && attack.Takes("exhaustive") && !attack.Takes("step_size") { // It leaves an image once that has fallen.
			most = "at most "
		}
		fmt.Fprintf(w, "gradients for each image: %s%d\n", most, *n)
	}
}

// described gives a choice for the help.
func described(name, usage string) string {
	if usage == "" {
		return name
	}
	return name + " (" + usage + ")"
}

const defaultNormWarning = "eps is taken in the default norm, l2; budgets such as 8/255 usually go with "

// warnOfNorm warns of a budget in 255ths, as L∞ budgets are written, that falls to the default norm.
func warnOfNorm(c *cli.Context) {
	if !c.IsSet("norm") && strings.Contains(fmt.Sprint(c.Value("eps")), "/255") {
		warn(c, []string{defaultNormWarning + "--norm linf"})
	}
}

// warnOfNorms is [warnOfNorm] for the attacks of a study.
func warnOfNorms(c *cli.Context, study *experiments.Study) {
	all := slices.Clone(study.Attacks)
	for _, network := range slices.Concat(study.Substitutes, study.Targets) {
		all = append(all, network.Attacks...)
	}
	for _, attack := range study.EvalAttacks {
		all = append(all, attacks.Settings(attack))
	}
	if study.Bounds != nil && study.Bounds.Attack != nil {
		all = append(all, attacks.Settings(*study.Bounds.Attack))
	}
	if slices.ContainsFunc(all, func(a attacks.Settings) bool { return a.Norm == "" && strings.HasSuffix(fmt.Sprint(a.Eps), "/255") }) {
		warn(c, []string{defaultNormWarning + "norm: linf"})
	}
}
