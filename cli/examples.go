package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
)

// exampleFlags are those of transfer that apply to examples which are made already.
var exampleFlags = strings.Fields(`examples to data limit norm eps target-class batch-size device precision json output
	normalization trust-labels out`)

// cleanImageFlags apply to them too, but only through the clean images of --data.
var cleanImageFlags = strings.Fields(`split resize crop interpolation class-order label-offset`)

// exampleSets reads each --examples as NAME=PATH, or as a path that its stem names. A path that exists stays whole.
func exampleSets(c *cli.Context) []plan.ExampleSet {
	return lists.Each(c.StringSlice("examples"), func(text string) plan.ExampleSet {
		name, path, named := strings.Cut(text, "=")
		if _, err := os.Stat(text); named && err != nil && !strings.ContainsRune(name, filepath.Separator) {
			return plan.ExampleSet{Name: name, Path: inputs.ExpandHome(path)}
		}
		return plan.ExampleSet{Name: cmp.Or(inputs.Stem(inputs.Absolute(text)), text), Path: text}
	})
}

// readExamples fills in the evaluation's sets of examples, which are all held to one budget.
func (r *transferRequest) readExamples(c *cli.Context) error {
	budget := r.attacks.shared
	switch {
	case len(r.attacks.budgets) > 1:
		return fault.Newf("--examples checks one budget; give --eps one value")
	case r.attacks.budgets != nil:
		budget.Eps = &r.attacks.budgets[0]
	}
	for _, set := range exampleSets(c) {
		if set.Budget = budget; set.Name == "" || set.Path == "" {
			return fault.Newf("--examples needs a value: PATH, or NAME=PATH with both parts")
		}
		r.Examples = append(r.Examples, set)
	}
	if r.from == nil {
		return expectOnlyExamples(c)
	} else if r.Save.Path != "" {
		return fault.Newf("examples are saved for an attack alone; leave --save out, or --examples")
	}
	return nil
}

func expectOnlyExamples(c *cli.Context) error {
	for _, name := range c.LocalFlagNames() {
		switch ofData := slices.Contains(cleanImageFlags, name); {
		case ofData && !c.IsSet("data"):
			return fault.Newf("--%s applies to the clean images of --data, and never to a file of examples; "+
				"give --data, or leave it out", name)
		case !ofData && !slices.Contains(exampleFlags, name):
			return fault.Newf("--examples scores examples that are made already, so --%s has no effect; "+
				"leave it out, or give --from to attack a model too", name)
		}
	}
	return flags.Expect(c, "to")
}

func printExamples(w io.Writer, set *results.Substitute, targets []string) {
	out, p := set.Evaluated, set.Paired.Perturbations
	if out.Preprocessing != (data.Preprocessing{}) {
		fmt.Fprintf(w, "the clean images are %v; the examples are taken as they are\n", out.Preprocessing)
	}
	fmt.Fprintf(w, "examples\t%d\nlargest perturbation\t%.6g (%.4g/255) in L∞, %.6g in L2\n",
		out.N, p.Linf, 255*p.Linf, p.L2)
	if out.Eps != nil {
		fmt.Fprintf(w, "over %s %v\t%d\n", out.Attack.Norm, out.Attack.Eps, len(p.OverBudget))
	}
	fmt.Fprintln(w)
	printTargets(w, targets, out.Targets, nil)
}
