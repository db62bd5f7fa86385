package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
)

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:      "report",
		Usage:     "write a run's results.csv, report.html, tables and figures",
		ArgsUsage: "DIR",
		Description: `It reads only what the run folder has stored, so it needs no data, and the run may be unfinished.
Given the folder of advgap train, it draws that run's curves, and writes tables/history.csv.

Examples:
   advgap report runs/demo
   advgap report runs/demo --json`,
		Flags: []cli.Flag{flags.JSON()},
		Action: func(c *cli.Context) error {
			if err := flags.Expect(c); err != nil {
				return err
			}
			dir := c.Args().First()
			run, err := experiments.OpenRun(dir)
			if err == nil {
				return holding(c, run, func() error { return writeReport(c, run, showSummary(c)) })
			}
			if trained, _ := experiments.ReadTrained(dir); trained != nil { // or else the first error stands
				return reportTraining(c, dir, trained)
			}
			return err
		},
	}
}

func reportTraining(c *cli.Context, dir string, trained *experiments.Trained) error {
	files, err := report.WriteTraining(dir, trained)
	if err != nil {
		return err
	}
	warn(c, trained.Warnings)
	out := struct {
		*experiments.Trained
		Files []string `json:"files"`
	}{trained, files}
	return show(c, out, func(w io.Writer) {
		if trained.Model != "" {
			printTrained(w, trained)
		}
		fmt.Fprintf(w, "wrote\t%s\n", strings.Join(files, "\n\t"))
	})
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
	if err != nil && (c.Err() != nil || !slices.ContainsFunc(run.Status(), hasFailed)) {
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
