// Advgap trains image classifiers, measures how adversarial examples transfer
// between them, and computes their robust generalization bounds.
package main

import "github.com/advgap/advgap/cli"

func main() { cli.Main() }
