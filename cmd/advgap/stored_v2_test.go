package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// The logits are PyTorch's, for the files that these were imported from.
func TestStoredModelsOfVersion2GiveTheirLogits(t *testing.T) {
	for name, source := range map[string]string{"program": "exported/mixed-2.13", "preprocessing": "hub/vit_tiny_patch8_32"} {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, filepath.Join("testdata/v2", name+".safetensors"))
			testkit.OK(t, err)
			content, err := os.ReadFile("../../models/checkpoint/testdata/" + source + ".safetensors")
			testkit.OK(t, err)
			want, _, err := tensorfile.Parse(content)
			testkit.OK(t, err)
			testkit.AllNear(t, name, m.Freeze(torch.Float32)(want["x"].Upload(s)), torch.Values[float64](want["logits"].Upload(s)), 1e-4)
			if (m.Preprocessing.ShortSide == 35) != (name == "preprocessing") {
				t.Errorf("the images of %s are %v", name, m.Preprocessing)
			}
		})
	}
}

func TestAStoredComparisonIsReported(t *testing.T) {
	f := fixture{t, t.TempDir()}
	testkit.OK(t, os.CopyFS(filepath.Join(f.dir, "run"), os.DirFS("testdata/v2/table")))
	want := f.results()
	f.advgap("report run")
	f.holds(want, 0)
	if len(f.read("run/tables/transfer.tex")) == 0 {
		t.Error("the table is empty")
	}
}
