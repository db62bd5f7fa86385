package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/urfave/cli/v2"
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

// showRuns prints the results of a list of attacks or budgets. Under --json
// they stand in runs, and the last one's fields at the top level too.
func showRuns[T any](c *cli.Context, runs []T, text func(io.Writer, T)) error {
	var result any = runs[0]
	if len(runs) > 1 {
		var fields map[string]json.RawMessage
		last, err := json.Marshal(runs[len(runs)-1])
		if err := cmp.Or(err, json.Unmarshal(last, &fields)); err != nil {
			return err
		}
		if fields["runs"], err = json.Marshal(runs); err != nil {
			return err
		}
		result = fields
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
