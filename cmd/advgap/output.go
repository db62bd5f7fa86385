package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/progress"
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

func warn(c *cli.Context, warnings []string) {
	for _, warning := range warnings {
		progress.Printf(c.Context, "warning: %s", warning)
	}
}

func percent(share *float64) string {
	if share == nil {
		return "undefined"
	}
	return fmt.Sprintf("%.2f%%", 100**share)
}
