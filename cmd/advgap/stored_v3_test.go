package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// The logits and gradients are PyTorch's, for the files that these were imported from or exported to.
func TestStoredModelsOfVersion3GiveTheirLogitsAndGradients(t *testing.T) {
	results := map[string]string{"lipschitz": "testdata/v3/lipschitz-results"}
	for _, name := range []string{"casts", "float64", "straight-through", "lipschitz"} {
		path := "testdata/v3/" + name + ".safetensors"
		content, err := os.ReadFile(path)
		if testkit.OK(t, err); !bytes.Contains(content, []byte(`format_version\":3`)) {
			t.Errorf("%s is not of version 3", path)
		}
		content, err = os.ReadFile(cmp.Or(results[name], "../../models/checkpoint/testdata/meanings/"+name) + ".safetensors")
		testkit.OK(t, err)
		want, _, err := tensorfile.Parse(content)
		testkit.OK(t, err)
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, path)
			testkit.OK(t, err)
			first := func(z *torch.Tensor) *torch.Tensor { return z.Select(1, 0) }
			gradient, logits := attacks.Gradient(m.Freeze(torch.Float32), want["x"].Upload(s), first)
			testkit.AllNear(t, name+"'s logits", logits, torch.Values[float64](want["logits"].Upload(s)), 1e-4)
			testkit.AllNear(t, name+"'s gradient", gradient, torch.Values[float64](want["gradient"].Upload(s)), 1e-4)
		})
	}
}

func TestAStoredModelOfVersion3KeepsItsSamples(t *testing.T) {
	content, err := os.ReadFile("testdata/v3/samples-results.safetensors")
	testkit.OK(t, err)
	want, _, err := tensorfile.Parse(content)
	testkit.OK(t, err)
	testkit.Run(t, func(s *torch.Session) {
		m, err := checkpoint.Load(s, "testdata/v3/samples.safetensors")
		if testkit.OK(t, err); len(m.Samples) != 2 {
			t.Fatalf("it has %d samples, not 2", len(m.Samples))
		}
		for i, sample := range m.Samples {
			key := fmt.Sprintf("sample %d/logits", i)
			logits := m.With(sample).Freeze(torch.Float32)(want["x"].Upload(s))
			testkit.AllNear(t, key, logits, torch.Values[float64](want[key].Upload(s)), 1e-4)
		}
	})
}

// Between them they have Python's training, a data-free prior, branch and bound, auto-fast, checks and paired examples.
func TestStoredRunFoldersOfVersion3AreReported(t *testing.T) {
	for _, name := range []string{"python", "data-free", "complete", "paired"} {
		t.Run(name, func(t *testing.T) {
			f := fixture{t, t.TempDir()}
			testkit.OK(t, os.CopyFS(filepath.Join(f.dir, "run"), os.DirFS("testdata/v3/runs/"+name)))
			want := f.results()
			testkit.OK(t, os.Remove(filepath.Join(f.dir, "run/results.csv")))
			f.advgap("report run")
			f.holds(want, 0)
			// The Python file that trained one of them is gone.
			if warns := bytes.Contains(f.read("run/report.html"), []byte("has changed or gone")); warns != (name == "python") {
				t.Errorf("it is %v that the report warns of a missing file", warns)
			}
		})
	}
}
