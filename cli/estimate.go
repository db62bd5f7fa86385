package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/torch"
)

// showPlan lists a run's jobs and the lists that they come from, and under
// --estimate what those that are left will cost.
func showPlan(c *cli.Context, planned *run.Run, devices []string) error {
	listed := planned.Status()
	result := map[string]any{"study": planned.Plan.Study, "jobs": listed}
	var costs map[string]jobs.Cost
	var total jobs.Cost
	var on torch.Device
	if c.Bool("estimate") {
		var err error
		if on, err = flags.FindDevice(c, deviceNames(devices, 0)[0]); err != nil {
			return err
		}
		if costs, err = planned.Estimate(c.Context, on); err != nil {
			return err
		}
		for _, cost := range costs {
			total.Seconds, total.Bytes = total.Seconds+cost.Seconds, total.Bytes+cost.Bytes
		}
		result["estimate"] = map[string]any{"device": on.String(), "seconds": total.Seconds, "bytes": total.Bytes, "jobs": costs}
	}
	return show(c, result, func(w io.Writer) {
		done := 0
		for _, j := range listed {
			fmt.Fprintf(w, "%s\t%s\t", j.State, j.ID)
			if cost, left := costs[j.ID]; left {
				fmt.Fprintf(w, "%s\t%s\t", roughTime(cost.Seconds), roughSize(cost.Bytes))
			} else if costs != nil {
				fmt.Fprint(w, "\t\t")
			}
			fmt.Fprintln(w, j.Label)
			if j.State == run.Done {
				done++
			}
		}
		fmt.Fprintln(w)
		printLists(w, planned.Plan.Study)
		fmt.Fprintf(w, "%d jobs, %d done\n", len(listed), done)
		if len(costs) > 0 {
			fmt.Fprintf(w, "The rest should take about %s on %v, one job at a time, and %s of disk.\n", roughTime(total.Seconds), on, roughSize(total.Bytes))
			fmt.Fprintln(w, "That counts training from its first epoch to its last, and the usual cost of each attack.")
		}
	})
}

// printLists counts each list's values, so that [1,3] is not taken for 1.3.
func printLists(w io.Writer, s *experiments.Study) {
	name := func(n experiments.Network) string { return n.Name }
	printList(w, "data", lists.Each(s.Data, func(set experiments.Dataset) string { return set.Name }))
	printList(w, "seeds", s.Seeds)
	printList(w, "substitutes", lists.Each(s.Substitutes, name))
	for _, n := range s.Substitutes {
		printList(w, "attacks of "+n.Name, n.Attacks)
	}
	printList(w, "beta", s.Beta)
	for _, key := range slices.Sorted(maps.Keys(s.Axes)) {
		printList(w, key, s.Axes[key])
	}
	printList(w, "targets", lists.Each(s.Targets, name))
}

func printList[T any](w io.Writer, key string, values []T) {
	if len(values) > 0 {
		fmt.Fprintf(w, "%s\t%s:\t%s\n", key, number.Counted(len(values), "value"), lists.Join(values, "; "))
	}
}

type unit struct {
	name string
	size float64
}

func roughTime(seconds float64) string {
	return rough(seconds, unit{"days", 86400}, unit{"h", 3600}, unit{"min", 60}, unit{"s", 1})
}

func roughSize(bytes int64) string {
	return rough(float64(bytes), unit{"TB", 1e12}, unit{"GB", 1e9}, unit{"MB", 1e6}, unit{"kB", 1e3})
}

// rough writes an amount in the first unit that it holds two of, or else the last.
func rough(amount float64, units ...unit) string {
	for len(units) > 1 && amount < 2*units[0].size {
		units = units[1:]
	}
	if amount /= units[0].size; amount < 10 {
		return fmt.Sprintf("%.1f %s", amount, units[0].name)
	}
	return fmt.Sprintf("%.0f %s", amount, units[0].name)
}
