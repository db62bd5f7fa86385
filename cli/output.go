package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// show prints a result: as JSON under --json, and otherwise as text, in which
// tabs line up into columns.
func show(c *cli.Context, result any, text func(w io.Writer)) error {
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(result)
	}
	w := tabwriter.NewWriter(c.App.Writer, 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

// runFields returns the JSON fields of the last of some results. If there are several, they all stand in runs too.
func runFields[T any](runs []T) (fields map[string]json.RawMessage, err error) {
	last, err := json.Marshal(runs[len(runs)-1])
	if err = cmp.Or(err, json.Unmarshal(last, &fields)); err == nil && len(runs) > 1 {
		fields["runs"], err = json.Marshal(runs)
	}
	return fields, err
}

// showRuns prints the results of a list of attacks or budgets.
func showRuns[T any](c *cli.Context, runs []T, text func(io.Writer, T)) (err error) {
	var result any = runs[0]
	if len(runs) > 1 {
		if result, err = runFields(runs); err != nil {
			return err
		}
	}
	return show(c, result, func(w io.Writer) {
		for i, run := range runs {
			if i > 0 {
				fmt.Fprintln(w)
			}
			text(w, run)
		}
	})
}

func percent(share *float64) string { return table.Percent("", share).Text() }

func power(log10 *float64) string { return table.Power("", log10).Text() }

// outward rounds a lower and an upper bound on a share away from each other, to the places that [percent] shows.
func outward(lower, upper float64) (down, up *float64) {
	const places, slack = 1e4, 1e-9 // The slack keeps a share that is exact at those places.
	return new(math.Floor(places*lower+slack) / places), new(max(0, math.Ceil(places*upper-slack)) / places)
}

// powerAtMost is [power] for an upper bound, which is rounded up.
func powerAtMost(log10 *float64) string {
	if log10 == nil || math.IsInf(*log10, 0) {
		return power(log10)
	}
	exponent := math.Floor(*log10)
	return power(new(exponent + math.Log10(roundUp(math.Pow(10, *log10-exponent), 3))))
}

// roundUp rounds a positive number up to so many significant digits.
func roundUp(value float64, digits int) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(value))+1-float64(digits))
	if unit == 0 {
		return value
	}
	return math.Ceil(value/unit) * unit
}

func interval(limits *[2]float64) string {
	if limits == nil {
		return table.Undefined
	}
	return percent(&limits[0]) + " to " + percent(&limits[1])
}

// compute does a command's jobs with no run folder, on the device that --device names.
func compute(c *cli.Context, command plan.Command) (*results.Results, error) {
	on, err := flags.ChosenDevice(c)
	if err != nil {
		return nil, err
	}
	return results.Compute(c.Context, on, command)
}
