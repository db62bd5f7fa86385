package report_test

import (
	"fmt"
	"os"

	"github.com/advgap/advgap/experiments/report"
)

// A run folder has a report even after it is copied, and without its data.
func ExampleWrite() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	_ = os.CopyFS(dir, os.DirFS("../../cmd/advgap/testdata/v2/table"))

	summary, err := report.Write(dir)
	first := summary.Results[0]
	fmt.Println(first["arch"], "fools", first["target"], "on", first["fooled"], "of", first["correct"], "images", err)
	// Output: program fools plain on 0 of 2 images <nil>
}
