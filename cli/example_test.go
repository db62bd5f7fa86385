package cli_test

import (
	"github.com/advgap/advgap/cli"
	"github.com/advgap/advgap/experiments"
)

// This program is advgap with one more axis for its studies. examples/extend has an attack and a regulariser.
func ExampleMain() {
	experiments.RegisterAxis("lr", func(n *experiments.Network, rate float64) { n.Training.LR = rate })
	cli.Main()
}
