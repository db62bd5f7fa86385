package main

import (
	"cmp"
	"os/exec"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

const module = "github.com/advgap/advgap"

// rows is the table of docs/architecture.md.
var rows = map[string]int{
	"torch": 1, "python": 1, "graph": 2, "option": 2, "attacks": 3, "reg": 3, "data": 3, "models": 4, "eval": 4, "models/checkpoint": 5, "certify": 5,
	"train": 6, "bounds": 6, "internal/importer": 6, "internal/pymodule": 6, "internal/label": 6, "internal/imageset": 6, "internal/inputs": 7, "internal/examples": 8, "internal/jobs": 9, "experiments": 10,
	"internal/plan": 11, "internal/run": 12, "internal/results": 13, "experiments/report": 14, "internal/slurm": 14, "cli": 15, "cmd/advgap": 15,
}

// rowOf is a package's row. A helper has its owner's, and the other shared helpers have that of torch, the only public package that they may import.
func rowOf(name string) int {
	owner, _, _ := strings.Cut(name, "/internal/")
	return cmp.Or(rows[owner], rows["torch"])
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
		if _, listed := rows[name]; listed || !strings.Contains(name, "internal/") {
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
		t.Errorf("the program has %d packages with a row, and the table %d", public, len(rows))
	}
}
