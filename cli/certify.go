package cli

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
)

func certifyCommand() *cli.Command {
	var task plan.Certification
	var budgets []attacks.Size
	return &cli.Command{
		Name:      "certify",
		Usage:     "prove that images are robust, and bound the model's true robust error",
		ArgsUsage: "MODEL",
		Description: `ibp, crown and alpha-crown are ever slower, and as a rule tighter. They take networks of convolutions, linear
layers, batch norms, pools, sums, concatenations, ReLU, leaky ReLU, MaxMin, sigmoid and tanh. complete goes on to
attacks and branch and bound, and sorts the images into certified, broken and unknown.
lipschitz takes any layers with proven constants, and gives each image's radius in one pass; it is tight
on networks such as lip-mlp and lip-conv. smooth takes any model, in l2, and certifies its vote under noise.

Examples:
   advgap certify model.safetensors --data mnist --norm linf --eps 0.1
   advgap certify model.onnx --data cifar10 --norm linf --eps 1/255,2/255 --method complete --timeout 30 --limit 100
   advgap certify model.safetensors --data mnist --norm l2 --eps 1.58 --method lipschitz
   advgap certify model.pt2 --data cifar10 --norm l2 --eps 0.25 --method smooth --sigma 0.25 --limit 500`,
		Flags: flags.Arrange("data norm eps method limit delta", []cli.Flag{
			flags.Value("norm", &task.Norm, "", "`NORM`: l2 or linf (default: l2, but an eps below 0.5 needs a norm)"),
			flags.Values("eps", &budgets, "", epsUsage+"; a list gives a result for each"),
			flags.Value("method", &task.Method, "", "`M`: ibp, crown, alpha-crown, complete, lipschitz or smooth (default: crown)"),
			flags.Value("delta", &task.Delta, "positive", "the probability `P` that the bound on the error fails (default: 0.05)"),
		}, selectionFlags(&task.Selection, "test"), readingFlags(&task.ModelOptions), flags.Group("Branch and bound",
			flags.Value("timeout", &task.Timeout, "positive", "complete has `S` seconds for each image (default: 60)"),
			flags.Toggle("radius", &task.Radius, "in place of --eps, complete bounds each image's distance to an adversarial example"),
		), flags.Group("Smoothing",
			flags.Value("sigma", &task.Sigma, "positive", "smooth's noise has the standard deviation `S`, in pixel units"),
			flags.Value("samples", &task.Samples, "positive", "smooth counts `N` noisy copies of each image (default: 1000)"),
			flags.Value("seed", &task.Seed, "natural", "seed `N` of that noise (default: 0)"),
			flags.Value("batch-size", &task.BatchSize, "positive", "`N` noisy copies at a time (default: 128, or 1 for a model that has no graph)"),
		), flags.Group(runningGroup, flags.Device(), flags.JSON())),
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return flags.Unexpected(c, 1, "certify takes one model")
			}
			needed := []string{"data", "eps"}
			if task.Radius {
				needed = needed[:1]
			}
			if err := flags.Expect(c, needed...); err != nil {
				return err
			}
			task.Model = c.Args().First()
			runs, err := certifyEach(c, task, budgets)
			if err != nil {
				return err
			}
			return showRuns(c, runs, printCertified)
		},
	}
}

// certifyEach does a task at each budget, if there are any. It checks them all first.
func certifyEach(c *cli.Context, task plan.Certification, budgets []attacks.Size) (runs []*jobs.Certified, _ error) {
	tasks := slices.Repeat([]plan.Certification{task}, max(1, len(budgets)))
	for i := range budgets {
		tasks[i].Eps = &budgets[i]
		if _, err := jobs.ResolveCertificate(tasks[i].Settings); err != nil {
			return nil, err
		}
	}
	for _, task := range tasks {
		out, err := compute(c, task)
		if err != nil {
			return nil, err
		}
		found := out.Substitutes[0].Certificate.Test
		found.Warnings = append(out.Warnings, found.Warnings...)
		if runs == nil || !slices.Equal(found.Warnings, runs[0].Warnings) {
			warn(c, found.Warnings)
		}
		runs = append(runs, found)
	}
	return runs, nil
}

func printCertified(w io.Writer, c *jobs.Certified) {
	printPreprocessing(w, c.Preprocessing)
	subject, clean := "this network", "clean"
	if c.Method == certify.Smooth {
		subject, clean = fmt.Sprintf("the smoothed classifier (sigma %g)", c.Sigma), "smoothed"
	}
	fmt.Fprintf(w, "%s\t%s\t%d of %d correct\n", clean, percent(eval.Rate{Count: c.Correct, Of: c.N}.Value()), c.Correct, c.N)
	if c.RadiusLow != nil {
		printRadii(w, c.Result)
		return
	}
	fmt.Fprintf(w, "certified\t%s\t%d of %d, by %s, within %s %.6g\n", percent(&c.CertifiedAccuracy), c.Certified, c.N, c.Method, c.Norm, c.Eps)
	printUncertified(w, c.Result)
	fmt.Fprintln(w)
	printCertifiedCurve(w, c.Result)
	if c.ErrorBound == nil {
		fmt.Fprintf(w, "There is no bound on the true robust error: %s.\n", c.NoBound)
		return
	}
	if *c.ErrorBound >= 1 {
		fmt.Fprintln(w, "The bound on the true robust error is 100%, which is vacuous. Try a smaller eps, or a network that was trained to be certified.")
		return
	}
	fmt.Fprintf(w, "With probability %.14g%%, no attack within that budget makes %s wrong on more than %.2f%% of new images.\n",
		100*(1-c.Delta), subject, math.Ceil(1e4**c.ErrorBound)/100)
	fmt.Fprintf(w, "That holds if these %d are a random sample of such images, and neither the model nor these settings were fitted to them or chosen by them.\n", c.N)
}

func printUncertified(w io.Writer, r certify.Result) {
	if r.Unknown == nil {
		return
	}
	share := func(count int) string { return percent(eval.Rate{Count: count, Of: r.N}.Value()) }
	fmt.Fprintf(w, "broken\t%s\t%d of %d, misclassified or attacked\n", share(*r.Broken), *r.Broken, r.N)
	fmt.Fprintf(w, "unknown\t%s\t%d of %d, with %g s for each image\n", share(*r.Unknown), *r.Unknown, r.N, r.Timeout)
	lower, upper := outward(float64(r.Certified)/float64(r.N), float64(r.N-*r.Broken)/float64(r.N))
	fmt.Fprintf(w, "\nThe robust accuracy on these images is between %s and %s.\n", percent(lower), percent(upper))
}

// printRadii rounds each radius to its safe side.
func printRadii(w io.Writer, r certify.Result) {
	fmt.Fprintf(w, "\nimage\trobust up to (%s)\tadversarial example at\n", r.Norm)
	for i, low := range r.RadiusLow {
		high := "none found"
		if r.RadiusHigh[i] != nil {
			high = fmt.Sprintf("%.5g", *r.RadiusHigh[i]*(1+5e-5))
		}
		fmt.Fprintf(w, "%d\t%.5g\t%s\n", i, low*(1-5e-5), high)
	}
}

func printCertifiedCurve(w io.Writer, r certify.Result) {
	if r.Lipschitz == nil {
		return
	}
	fmt.Fprintf(w, "The layers before the last linear one have a Lipschitz constant of at most %.6g.\n\neps\tcertified\n", *r.Lipschitz*(1+5e-6))
	for _, p := range r.Curve {
		fmt.Fprintf(w, "%.6g\t%s\n", p.Eps, percent(&p.CertifiedAccuracy))
	}
	fmt.Fprintln(w)
}
