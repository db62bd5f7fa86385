package report_test

import (
	"fmt"
	"log"
	"os"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A run has a report at any moment, even before its first job.
// [experiments.OpenRun] opens one that is under way or done.
func Example() {
	dir := must(os.MkdirTemp("", "run"))
	defer os.RemoveAll(dir)
	run := must(experiments.NewRun(must(experiments.LoadStudy("demo")), dir, ""))

	summary := must(report.Write(dir, must(run.Results())))
	first := summary.Results[0]
	fmt.Println(summary.Done, "jobs done;", first["arch"], "to", first["target"], "has the rate", first["rate"])
	// Output: 0 jobs done; alexnet to vgg has the rate <nil>
}
