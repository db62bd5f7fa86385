package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
)

const epsUsage = "the budget `E`, on pixels in [0,1]: 0.5, 8/255, or 5% of the training images' mean norm"

func attackFlags(a *attacks.Settings) []cli.Flag {
	return attackFlagsWith(a, flags.Value("attack", &a.Name, "", attackUsage()+" (default: none)"), flags.Value("eps", &a.Eps, "", epsUsage))
}

func attackUsage() string {
	var choices []string
	for _, d := range attacks.Definitions() {
		choices = append(choices, described(d.Name, d.Usage))
	}
	return "`NAME`: " + strings.Join(choices, ", ") + "; transfer attacks combine, as in mi+di+ti; or your own, as FILE.py:NAME"
}

func attackFlagsWith(a *attacks.Settings, name, eps cli.Flag) []cli.Flag {
	common := flags.Group("Attack",
		name,
		flags.Value("norm", &a.Norm, "", "`NORM`: l2, linf, or for fgm and pgd l1 (default: l2, but an eps below 0.5 needs a norm)"),
		eps,
		flags.Value("steps", &a.Steps, "positive", "`N` steps (default: the attack's own, such as 15 for pgd and mi, 10 for admix, 100 for apgd and 5000 for square)"),
		flags.Value("gradients", &a.Gradients, "positive", "give each attack at most `N` gradients for each image, by scaling its copies or else its steps"),
		flags.Value("queries", &a.Queries, "positive", "a query attack shows the model at most `N` images for each image (default: 10000, and 5001 for square)"),
		flags.Value("eot", &a.EOT, "positive", "average each gradient or query over `N` draws, if the model is random (default: 20)"),
		flags.Value("step-size", &a.StepSize, "", "each step's `SIZE` (default: 1.5·eps/steps for pgd)"),
		flags.Toggle("random-start", &a.RandomStart, "start from a random point of the ball"),
		flags.Value("restarts", &a.Restarts, "positive", "make `N` runs from random points, and keep each image's worst (default: 1)"),
		flags.Value("loss", &a.Loss, "", "the `LOSS` that fgm, pgd or a transfer attack climbs: ce, margin or kl (default: ce)"),
		flags.Value("target-class", &a.TargetClass, "", "aim at `CLASS`: its number, random, least-likely, or data for the table's own (default: any wrong one)"),
		flags.Toggle("exhaustive", &a.Exhaustive, "keep attacking images that are misclassified already, to find their least margins"),
	)
	return append(common, flags.Group("Settings of particular attacks", flags.Options(attacks.Options(), &a.Options)...)...)
}

// printGradients states what an attack costs, if it is known.
func printGradients(w io.Writer, attack attacks.Settings) {
	if n := attack.GradientCount(); n != nil && !attack.IsNone() {
		most := ""
		if *n > 0 && attack.Takes("exhaustive") && !attack.Takes("step_size") { // It leaves an image once that is misclassified.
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
