package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/plan"
)

// exampleFlags are those of transfer that apply to examples which are made already.
var exampleFlags = strings.Fields(`examples to data limit norm eps target-class batch-size device precision json output normalization trust-labels`)

// cleanImageFlags apply to them too, but only through the clean images of --data.
var cleanImageFlags = strings.Fields(`split resize crop interpolation class-order label-offset`)

func (r *transferRequest) scoreExamples(c *cli.Context) error {
	for _, name := range c.LocalFlagNames() {
		switch ofData := slices.Contains(cleanImageFlags, name); {
		case ofData && r.Data == "":
			return fault.Newf("--%s applies to the clean images of --data, and never to a file of examples; give --data, or leave it out", name)
		case !ofData && !slices.Contains(exampleFlags, name):
			return fault.Newf("--examples scores examples that are made already, so --%s has no effect; leave it out", name)
		}
	}
	if err := flags.Expect(c, "to"); err != nil {
		return err
	}
	budget := r.attacks.shared
	if len(r.attacks.budgets) > 1 {
		return fault.Newf("--examples checks one budget; give --eps one value")
	} else if r.attacks.budgets != nil {
		budget.Eps = &r.attacks.budgets[0]
	}
	r.Examples = []plan.ExampleSet{{Name: inputs.Stem(r.examples), Path: r.examples, Budget: budget}}
	computed, err := compute(c, r.Evaluation)
	if err != nil {
		return err
	}
	out := computed.ScoredExamples()
	warn(c, out.Warnings)
	return show(c, out, func(w io.Writer) {
		if out.Preprocessing != (data.Preprocessing{}) {
			fmt.Fprintf(w, "the clean images are %v; the examples are taken as they are\n", out.Preprocessing)
		}
		fmt.Fprintf(w, "examples\t%d\nlargest perturbation\t%.6g (%.4g/255) in L∞, %.6g in L2\n", out.N, out.Linf, 255*out.Linf, out.L2)
		if out.Eps != nil {
			fmt.Fprintf(w, "over %s %v\t%d\n", out.Norm, budget.Eps, len(out.OverBudget))
		}
		fmt.Fprintln(w)
		printTargets(w, computed.Comparison.Targets, out.Targets, nil)
	})
}
