package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
)

// runRequest is what the flags of run say.
type runRequest struct {
	dir, jobs         string
	data, assignments []string
	devices           []string
	seeds             []int
	precision         jobs.Precision
	executor          executor
	dryRun            bool
}

func runCommand() *cli.Command {
	var r runRequest
	return &cli.Command{
		Name:      "run",
		Usage:     "run a study, and write its report",
		ArgsUsage: "STUDY",
		Description: `STUDY is a YAML file or a preset: ` + strings.Join(experiments.Presets(), ", ") + `.
Work that is done is never done again, so the same command resumes after an interruption.

Examples:
   advgap run demo
   advgap run quick --data cifar-10-binary.tar.gz --out runs/quick
   advgap run study.yaml --set training.epochs=2 --set 'beta=[inf, 1]' --dry-run`,
		Flags: []cli.Flag{
			flags.Value("out", &r.dir, "", "the run folder `DIR` (default: runs/ and the study's name)"),
			flags.Value("jobs", &r.jobs, "", "keep the jobs in `DIR`, to share them with other runs (default: where the run folder last kept them)"),
			flags.List("data", &r.data, "use `D` as the study's data, or NAME=PATH for one data set of several"),
			flags.List("set", &r.assignments, "change a key of the study: `KEY=VALUE`"),
			flags.Toggle("dry-run", &r.dryRun, "list the jobs and which are done, and do none"),
			flags.Toggle("estimate", nil, "as --dry-run, with the time and disk that the rest needs, from a few timed steps"),
			flags.Values("seed", &r.seeds, "natural", "replace the study's seeds by a `LIST` of one or more"),
			flags.List("device", &r.devices, "a worker on each `DEVICE` listed, as in cuda:0,cuda:1 (default: auto, which is every GPU, or else cpu)"),
			flags.Value("executor", &r.executor, "", "do the jobs on `E`: local, or slurm as the study's key slurm says (default: local)"),
			flags.Value("precision", &r.precision, "", "train in `P`: auto, fp32 or bf16; measurements are in fp32"),
			flags.JSON(),
		},
		Action: flags.Expecting("", func(c *cli.Context) error {
			planned, err := r.plan(c)
			if err != nil {
				return err
			}
			warnOfStore(c, planned)
			if r.dryRun || c.Bool("estimate") {
				return showPlan(c, planned, r.devices)
			}
			if r.executor == onSlurm {
				if pending, err := submit(c, planned); pending || err != nil {
					return err
				}
			}
			return runLocally(c, planned, r.devices, showSummary(c))
		}),
	}
}

func (r runRequest) plan(c *cli.Context) (*run.Run, error) {
	study, err := experiments.LoadStudy(c.Args().First(), r.assignments...)
	if err != nil {
		return nil, err
	}
	if err := study.UseData(c.Context, r.data...); err != nil {
		return nil, err
	}
	if r.seeds != nil {
		study.Seeds = r.seeds
	}
	for _, n := range study.NetworksOfSeeds() {
		if err := fetchModels(c, n.Arch, n.Model, n.Start); err != nil {
			return nil, err
		}
	}
	study.Precision = cmp.Or(r.precision, study.Precision)
	return run.New(c.Context, plan.Study{Study: study}, flags.RunFolder(r.dir, study.Name), r.jobs)
}

// onRun is the action of a command whose first argument is a run folder.
func onRun(action func(*cli.Context, *run.Run) error) cli.ActionFunc {
	return flags.Expecting("", func(c *cli.Context) error {
		planned, err := run.Open(c.Args().First())
		if err != nil {
			return err
		}
		return action(c, planned)
	})
}

// warnOfStore warns if --jobs names a folder that lacks the jobs that this run has finished.
func warnOfStore(c *cli.Context, planned *run.Run) {
	if !c.IsSet("jobs") {
		return
	}
	last, err := run.Open(planned.Dir)
	if err != nil {
		return
	}
	left := 0
	for _, j := range last.Status() {
		if _, err := os.Stat(filepath.Join(planned.Store.Path, j.ID)); err != nil && j.State == run.Done {
			left++
		}
	}
	if left > 0 {
		warn(c, []string{fmt.Sprintf("%d finished jobs lie in %s, and not in %s; to reuse them, move their folders there", left, last.Store.Path, planned.Store.Path)})
	}
}
