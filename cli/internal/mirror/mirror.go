// Package mirror takes the command lines of the programs behind Xiao, Sun and Luo's experiments, and runs them as studies.
package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// Command is advgap mirror.
func Command() *cli.Command {
	return &cli.Command{
		Name:  "mirror",
		Usage: "take the flags of the programs behind Xiao, Sun and Luo's experiments",
		Description: `Each turns its original's flags into a study, shows that study, runs it, and prints the
original's quantities. docs/papers.md lists the differences.`,
		Subcommands: []*cli.Command{neyshaburCommand(), xiaoCommand()},
	}
}

// request is what the flags that advgap adds to an original's say.
type request struct {
	dir, data   string
	assignments []string
	seed        int
	dryRun      bool
}

func (m *request) flags(originals ...cli.Flag) []cli.Flag {
	return append(originals,
		flags.Value("data", &m.data, "", "advgap's: read the data set from `D`, a name or a path"),
		flags.Value("out", &m.dir, "", "advgap's: the run folder `DIR` (default: runs/ and the study's name)"),
		flags.List("set", &m.assignments, "advgap's: change a key of the study: `KEY=VALUE`"),
		flags.Value("seed", &m.seed, "natural", "advgap's: seed `N` of every random choice (default: 0)"),
		flags.Device(),
		flags.Toggle("dry-run", &m.dryRun, "advgap's: print the equivalent study, and do nothing"))
}

// study is what both originals do: train one network in fp32 on the whole
// training set, test it on the whole test set, and measure its flattened kernels.
func (m *request) study(name, dataset string, network experiments.Network) *experiments.Study {
	study := &experiments.Study{
		Name: name, Seeds: []int{m.seed}, Precision: jobs.FP32,
		Data:        []experiments.Dataset{{Name: dataset, Resize: 32}},
		Images:      experiments.ImageLimits{Whole: true, WholeTest: true},
		Substitutes: []experiments.Network{network},
		Bounds:      &experiments.StudyBounds{},
	}
	study.Bounds.Convention = "kernel"
	return study
}

func (m *request) folder(study *experiments.Study) string {
	return flags.RunFolder(m.dir, study.Name)
}

// An original prints a model's quantities as the program of its name does.
type original interface {
	printEpoch(w io.Writer, e train.Epoch, epochs int)
	printFinal(w io.Writer, trained *results.Substitute)
}

// run shows the study and, unless this is a dry run, does it.
func (m *request) run(c *cli.Context, study *experiments.Study, on torch.Device, o original) error {
	planned, shown, err := m.plan(c.Context, study)
	if err != nil {
		return err
	}
	out := c.App.Writer
	if _, err := fmt.Fprintf(out, "# The equivalent study, for advgap run\n%s\n", shown); err != nil || m.dryRun {
		return err
	}
	epochs := planned.Plan.Study.Substitutes[0].Training.Epochs
	stored, err := follow(c.Context, planned, on, func(e train.Epoch) { o.printEpoch(out, e, epochs) })
	if err != nil {
		return err
	}
	o.printFinal(out, stored.Substitutes[0])
	if _, err := report.WriteResults(planned.Dir, stored); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\nThe model is %s, and the report is in %s\n", stored.Substitutes[0].Model, planned.Dir)
	return err
}

// plan applies --set and --data, and returns the run with its study's text.
func (m *request) plan(ctx context.Context, study *experiments.Study) (*run.Run, []byte, error) {
	text, err := yamlx.Marshal(study)
	if err != nil {
		return nil, nil, err
	}
	if study, err = experiments.ReadStudy(bytes.NewReader(text), m.assignments...); err != nil {
		return nil, nil, err
	}
	if m.data != "" {
		if err := study.UseData(ctx, m.data); err != nil {
			return nil, nil, err
		}
	}
	planned, err := run.New(ctx, plan.Study{Study: study}, m.folder(study), "")
	if err != nil {
		return nil, nil, err
	}
	stored, err := results.Read(planned)
	if err != nil {
		return nil, nil, err
	}
	if resolved := planned.Plan.Study; len(stored.Substitutes) != 1 || resolved.Bounds == nil || resolved.Substitutes[0].Training == nil {
		return nil, nil, fault.Newf("--set: a mirror trains one model and measures its bounds; for more, save the study with --dry-run and give it to advgap run")
	}
	text, err = yamlx.Marshal(study)
	return planned, text, err
}

// follow executes a run of one model, and hands over each epoch once it is stored.
func follow(ctx context.Context, planned *run.Run, on torch.Device, each func(train.Epoch)) (*results.Results, error) {
	ctx = progress.To(ctx, struct{ io.Writer }{os.Stderr}) // plain lines, as a bar would draw over the epochs
	ended := make(chan error, 1)
	go func() { ended <- planned.Execute(ctx, on) }()
	for shown := 0; ; {
		var failure error
		running := false
		select {
		case failure = <-ended:
		case <-time.After(time.Second):
			running = true
		}
		stored, err := results.Read(planned)
		if err == nil && stored.Substitutes[0].Training != nil {
			for history := stored.Substitutes[0].Training.History; shown < len(history); shown++ {
				each(history[shown])
			}
		}
		if !running {
			return stored, cmp.Or(failure, err)
		}
	}
}

// noteIdle names those of the flags that were given although they change nothing.
func noteIdle(c *cli.Context, when string, flags ...string) {
	for _, flag := range flags {
		if c.IsSet(flag) {
			progress.Printf(c.Context, "--%s does nothing%s, as in the original", flag, when)
		}
	}
}
