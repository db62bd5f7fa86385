package slurm_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/slurm"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// standIn puts stand-ins for Slurm's commands on the PATH, so that the example runs anywhere.
func standIn(dir string) (undo func()) {
	for name, answer := range map[string]string{"scontrol": "MaxArraySize = 1001", "squeue": "", "sbatch": "42"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho "+answer+"\n"), 0o777); err != nil {
			log.Fatal(err)
		}
	}
	path := os.Getenv("PATH")
	os.Setenv("PATH", dir)
	return func() { os.Setenv("PATH", path) }
}

func ExampleSubmit() {
	dir := must(os.MkdirTemp("", "run"))
	defer os.RemoveAll(dir)
	defer standIn(dir)()

	study := must(experiments.LoadStudy("demo", "slurm={partition: gpu, gpus: 1, time: 1:00:00}"))
	run := must(experiments.NewRun(study, dir, ""))
	submission := must(slurm.Submit(context.Background(), run, "/shared/bin/advgap"))
	fmt.Println(submission.Submitted, "jobs in", len(submission.Arrays), "arrays; job", submission.ReportJob, "writes the report")
	// Output: 23 jobs in 3 arrays; job 42 writes the report
}
