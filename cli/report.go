package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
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
		Action: flags.Expecting("", func(c *cli.Context) error {
			dir := c.Args().First()
			planned, err := run.Open(dir)
			if err == nil {
				return holding(c, planned, func() error { return writeReport(c, planned, showSummary(c)) })
			}
			if trained, _ := results.ReadTrained(dir); trained != nil { // or else the first error stands
				return reportTraining(c, dir, trained)
			}
			return err
		}),
	}
}

func reportTraining(c *cli.Context, dir string, trained *results.Trained) error {
	files, err := report.WriteTraining(dir, trained)
	if err != nil {
		return err
	}
	warn(c, trained.Warnings)
	out := struct {
		*results.Trained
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
func holding(c *cli.Context, planned *run.Run, f func() error) error {
	release, err := planned.Hold(c.Context)
	defer release()
	if err != nil {
		return err
	}
	return f()
}

// conclude writes the report of a run that ended with the given error, unless it was interrupted or never began.
func conclude(c *cli.Context, planned *run.Run, err error, then reported) error {
	hasFailed := func(j run.JobStatus) bool { return j.State == run.Failed }
	if err != nil && (c.Err() != nil || !slices.ContainsFunc(planned.Status(), hasFailed)) {
		return err
	}
	return cmp.Or(err, writeReport(c, planned, then))
}

// reported is what a command does once a report is written.
type reported func(*results.Results, *report.Summary) error

func showSummary(c *cli.Context) reported {
	return func(_ *results.Results, summary *report.Summary) error { return show(c, summary, summary.Print) }
}

func writeReport(c *cli.Context, planned *run.Run, then reported) error {
	stored, err := results.Read(planned)
	if err != nil {
		return err
	}
	summary, err := report.WriteResults(planned.Dir, stored)
	if err != nil {
		return err
	}
	warn(c, summary.Warnings) // after a run too: its jobs gave them long ago, or in an earlier run
	return then(stored, summary)
}
