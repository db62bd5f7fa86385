package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
)

func transferCommand() *cli.Command {
	var e experiments.Evaluation
	return &cli.Command{
		Name:  "transfer",
		Usage: "attack one model, and show its adversarial examples to others",
		Description: `The transfer rate is a target's error on the examples, among the images that it
gets right when clean. Its error over all images is shown too.

Examples:
   advgap transfer --from a.safetensors --to b.safetensors c.safetensors --data cifar10 --attack pgd --eps 0.5`,
		Flags: append([]cli.Flag{
			value("from", &e.Model, "", "the substitute `MODEL`"),
			list("to", &e.Targets, "one target `MODEL` or several"),
		}, evaluationFlags(&e)...),
		Action: func(c *cli.Context) error {
			if err := expect(c, "from", "to", "data"); err != nil {
				return err
			}
			return evaluate(c, e, printTargets)
		},
	}
}

func printTargets(w io.Writer, out *experiments.Evaluated) {
	fmt.Fprintln(w, "target\tright when clean\tfooled\ttransfer rate\t95% interval\terror on all")
	for _, t := range out.Targets {
		interval := percent(nil)
		if t.RateCI95 != nil {
			interval = percent(&t.RateCI95[0]) + " to " + percent(&t.RateCI95[1])
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s\n", t.Model, t.Correct, t.Fooled, percent(t.Rate), interval, percent(t.ErrorAll))
	}
}
