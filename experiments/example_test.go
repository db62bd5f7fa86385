package experiments_test

import (
	"context"
	"fmt"
	"os"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/torch"
)

func Example() {
	dir, _ := os.MkdirTemp("", "run")
	defer os.RemoveAll(dir)
	study, err := experiments.LoadStudy("demo", "substitutes=mlp", "targets=mlp", "beta=inf", "early_stop=false",
		"training.epochs=1", "target_training.epochs=1", "images={train: 100, validation: 10, report: 50}")
	if err != nil {
		panic(err)
	}
	run, err := experiments.NewRun(study, dir, "")
	if err == nil {
		err = run.Execute(context.Background(), torch.CPU)
	}
	if err != nil {
		panic(err)
	}
	results, err := run.Results()
	if err != nil {
		panic(err)
	}
	for _, sub := range results.Substitutes {
		fmt.Println(sub.Variant, "was shown", sub.Transfers[0].ErrorAll.Of, "images")
	}
	// Output: fashion-mnist-sample mlp (fgm l2 20%, β=inf, seed 0) was shown 50 images
}
