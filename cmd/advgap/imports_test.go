package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// rows is the table of docs/architecture.md.
var rows = map[string]int{
	"torch": 1, "attacks": 2, "reg": 2, "data": 2, "models": 3, "models/checkpoint": 4, "train": 5, "bounds": 5,
	"experiments": 6, "experiments/report": 7, "experiments/slurm": 7, "cmd/advgap": 8,
}

func TestImportsRunOneWay(t *testing.T) {
	const module = "github.com/advgap/advgap/"
	listing, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{join .Deps \" \"}}", ".").Output()
	testkit.OK(t, err)
	seen := 0
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		name, ours := strings.CutPrefix(packages[0], module)
		if !ours || strings.Contains(name, "internal/") {
			continue
		}
		seen++
		for _, path := range packages[1:] {
			if used, ours := strings.CutPrefix(path, module); ours && rows[used] >= rows[name] {
				t.Errorf("%s, of row %d, depends on %s, of row %d", name, rows[name], used, rows[used])
			}
		}
	}
	if seen != len(rows) {
		t.Errorf("the program has %d public packages, and the table %d", seen, len(rows))
	}
}
