package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

const module = "github.com/advgap/advgap"

// rows is the table of docs/architecture.md.
var rows = map[string]int{
	"torch": 1, "graph": 2, "option": 2, "attacks": 3, "reg": 3, "data": 3, "models": 4, "eval": 4, "models/checkpoint": 5, "certify": 5,
	"train": 6, "bounds": 6, "experiments": 7, "experiments/report": 8, "experiments/slurm": 8, "cli": 9, "cmd/advgap": 9,
}

// rowOf is a package's row. A helper has its owner's, and the shared helpers have that of torch, the only public package that they may import.
func rowOf(name string) int {
	if strings.HasPrefix(name, "internal/") || name == "experiments/internal/engine" { // The engine knows nothing of networks.
		return rows["torch"]
	}
	owner, _, _ := strings.Cut(name, "/internal/")
	return rows[owner]
}

func TestNoPackageImportsFromARowAboveIt(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{join .Deps \" \"}}", ".").Output()
	testkit.OK(t, err)
	public := 0
	for line := range strings.Lines(string(listing)) {
		packages := strings.Fields(line)
		name, ours := strings.CutPrefix(packages[0], module+"/")
		if !ours {
			continue
		}
		if !strings.Contains(name, "internal/") {
			public++
		}
		for _, path := range packages[1:] {
			if used, ours := strings.CutPrefix(path, module+"/"); ours && rowOf(used) > rowOf(name) {
				t.Errorf("%s, of row %d, depends on %s, of row %d", name, rowOf(name), used, rowOf(used))
			} else if used == "torch" && strings.HasSuffix(name, "/engine") {
				t.Error("the engine depends on torch")
			}
		}
	}
	if public != len(rows) {
		t.Errorf("the program has %d public packages, and the table %d", public, len(rows))
	}
}
