package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/run"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "list a run's jobs: done, waiting, running and failed",
		ArgsUsage: "DIR",
		Description: `DIR is a run folder. Each job that has started is shown with its log.

Example:
   advgap status runs/demo`,
		Flags:  []cli.Flag{flags.JSON()},
		Action: onRun(func(c *cli.Context, planned *run.Run) error { return showStatus(c, planned.Status()) }),
	}
}

func showStatus(c *cli.Context, jobs []run.JobStatus) error {
	// What most needs attention comes last, where a long list leaves it in view.
	states := []run.State{run.Done, run.Waiting, run.Running, run.Failed}
	inState := map[run.State][]run.JobStatus{}
	for _, j := range jobs {
		inState[j.State] = append(inState[j.State], j)
	}
	result, counts := map[string]any{"jobs": jobs}, []string{}
	for _, state := range states {
		result[string(state)] = len(inState[state])
		counts = append(counts, fmt.Sprintf("%d %s", len(inState[state]), state))
	}
	return show(c, result, func(w io.Writer) {
		for _, state := range states {
			for _, j := range inState[state] {
				fmt.Fprintf(w, "%s\t%s\n", state, j.Label)
				if j.Cause != "" {
					fmt.Fprintf(w, "\t  %s\n", j.Cause)
				}
				if j.Log != "" {
					fmt.Fprintf(w, "\t  %s\n", j.Log)
				}
			}
		}
		fmt.Fprintf(w, "%d jobs: %s\n", len(jobs), strings.Join(counts, ", "))
	})
}
