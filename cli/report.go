package cli

import (
	"cmp"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/fault"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "write a run's results.csv, report.html, tables and figures",
		ArgsUsage: "DIR",
		Description: `It reads only what the run folder has stored, so it needs no data, and the run may be unfinished.

Examples:
   advgap report runs/demo
   advgap report runs/demo --json`,
		Flags: []cli.Flag{flags.JSON()},
		Action: onRun(func(c *cli.Context, run *experiments.Run) error {
			return holding(c, run, func() error { return writeReport(c, run, showSummary(c)) })
		}),
	}
}

// holding calls f while no other study can take the run's folder.
func holding(c *cli.Context, run *experiments.Run, f func() error) error {
	release, err := run.Hold(c.Context)
	defer release()
	if err != nil {
		return err
	}
	return f()
}

// conclude reports on a run that ended with the given error, unless it was interrupted or never began.
func conclude(c *cli.Context, run *experiments.Run, err error, then reported) error {
	hasFailed := func(j experiments.JobStatus) bool { return j.State == experiments.Failed }
	if err != nil && (c.Err() != nil || fault.Is(err) || !slices.ContainsFunc(run.Status(), hasFailed)) {
		return err
	}
	return cmp.Or(err, writeReport(c, run, then))
}

// reported is what a command does once a report is written.
type reported func(*experiments.Results, *report.Summary) error

func showSummary(c *cli.Context) reported {
	return func(_ *experiments.Results, summary *report.Summary) error { return show(c, summary, summary.Print) }
}

func writeReport(c *cli.Context, run *experiments.Run, then reported) error {
	results, err := run.Results()
	if err != nil {
		return err
	}
	summary, err := report.Write(run.Dir(), results)
	if err != nil {
		return err
	}
	warn(c, summary.Warnings) // after a run too: its jobs gave them long ago, or in an earlier run
	return then(results, summary)
}
