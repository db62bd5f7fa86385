package checkpoint_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// meaning is the path of one of the exports that testdata/meanings.py writes.
func meaning(name string) string { return "testdata/meanings/" + name + ".pt2" }

// Each is also saved, exported and read again, which must change nothing.
func TestAnExportMeansWhatItDoesInPyTorch(t *testing.T) {
	for name, o := range map[string]checkpoint.Options{
		"copies": {}, "casts": {}, "straight-through": {}, "overloads": {}, "masked": {}, "pruned": {}, "decomposed": {},
		"autocast": {}, "bfloat16": {}, "float64": {Output: "ignored", Input: data.Shape{Height: 9, Width: 9}},
		"dict": {}, "named-tuple": {}, "output-class": {}, "tuple": {Output: "2"},
		"resizable": {Input: data.Shape{Height: 13, Width: 10}}, "square": {Input: data.Shape{Height: 12, Width: 12}},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				m, err := o.Load(s, meaning(name))
				testkit.OK(t, err)
				saved, dict := filepath.Join(t.TempDir(), "m.safetensors"), filepath.Join(t.TempDir(), "m.pt")
				testkit.OK(t, errors.Join(checkpoint.Save(saved, m, nil), checkpoint.Export(dict, m, nil)))
				again, err := checkpoint.Load(s, saved)
				testkit.OK(t, err)
				tolerance := 1e-5
				if name == "autocast" || name == "bfloat16" {
					tolerance = 1e-2 // Another CPU may round a sum the other way.
					logits := m.Freeze(torch.Float32)(s.Rand(4, 3, 8, 8))
					testkit.AllNear(t, "the logits in bf16", logits.To(torch.BFloat16), torch.Values[float64](logits), 0)
				}
				for _, m := range []*models.Model{m, again, mustImport(t, s, dict, importer.Options{}).Model} {
					compare(t, s, m, meaning(name), tolerance, tolerance)
				}
				if notes := m.Architecture.Program.Notes(); notes != nil {
					t.Errorf("its notes are %s", notes)
				}
			})
		})
	}
}

// An analysis has rules for layers alone, and its proofs are of float32.
func TestWhichExportsLowerToLayers(t *testing.T) {
	for name, want := range map[string]string{
		"decomposed": "conv batch_norm relu max_pool global_avg_pool flatten linear batch_norm silu linear",
		"dict":       "conv relu global_avg_pool flatten linear",
		"bfloat16":   "aten.to aten.to aten.to aten.to aten.conv2d aten.relu aten.mean aten.to aten.linear",
	} {
		d, err := checkpoint.Describe(meaning(name))
		testkit.OK(t, err)
		if got := kinds(d.Architecture); got != want {
			t.Errorf("%s lowers to %s, want %s", name, got, want)
		}
	}
}

func TestChoosingAnOutput(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Rand(2, 3, 8, 8)
		logits := mustImport(t, s, meaning("dict"), importer.Options{}).Model.Freeze(torch.Float32)(x)
		for _, output := range []string{"aux", "0"} {
			m := mustImport(t, s, meaning("named-tuple"), importer.Options{Output: output}).Model
			testkit.AllNear(t, "the other output", m.Freeze(torch.Float32)(x), torch.Values[float64](logits.Mul(-1)), 1e-6)
		}
		refuseImport(t, s, meaning("dict"), importer.Options{Output: "scores"}, `"scores"`, "aux of shape", "logits of shape")
	})
}

func TestTheSizesThatAnExportAllows(t *testing.T) {
	for _, c := range []struct {
		name          string
		height, width int
		want          string
	}{
		{"resizable", 21, 8, "a height from 6 to 20"},
		{"resizable", 8, 9, "only where (width % 2) == 0"},
		{"square", 9, 9, "from 6 to 18, in steps of 2"},
		{"square", 10, 12, "ties their sides together"},
	} {
		_, err := checkpoint.Options{Input: data.Shape{Height: c.height, Width: c.width}}.Describe(meaning(c.name))
		testkit.Refused(t, err, c.want)
	}
	for path, want := range map[string][2]bool{meaning("square"): {true, true}, meaning("pruned"): {false, false}} {
		d, err := checkpoint.Describe(path)
		if testkit.OK(t, err); [2]bool{d.AnySize, d.Unnormalized} != want || d.Architecture.Input[1] != 8 {
			t.Errorf("%s takes %v, has AnySize %v and Unnormalized %v", path, d.Architecture.Input, d.AnySize, d.Unnormalized)
		}
	}
	testkit.Run(t, func(s *torch.Session) {
		m := mustImport(t, s, meaning("square"), importer.Options{Height: 12, Width: 12}).Model
		compare(t, s, m, meaning("square"), 1e-5, 1e-5)
	})
}

const decomposedLayers = `
input: [3, 8, 8]
layers:
  - conv: {name: "0", out: 4, kernel: 3, bias: true}
  - batch_norm: "1"
  - global_avg_pool
  - flatten
  - linear: {name: "6", out: 5, bias: false}
  - batch_norm: "7"
  - linear: {name: "9", out: 3}
`

func TestProvenanceSurvivesExportAndImport(t *testing.T) {
	record := checkpoint.Provenance{"images": strings.Repeat("QUJD", 1<<20)}
	testkit.Run(t, func(s *torch.Session) {
		survives := func(m *models.Model, o importer.Options) {
			saved, dict := filepath.Join(t.TempDir(), "m.safetensors"), filepath.Join(t.TempDir(), "m.pt")
			testkit.OK(t, errors.Join(checkpoint.Save(saved, m, record), checkpoint.Export(dict, m, record)))
			for _, path := range []string{saved, dict} {
				if earlier := mustImport(t, s, path, o).Provenance["earlier"]; !reflect.DeepEqual(earlier, record) {
					t.Errorf("%s, as %s with %+v, lost its record", m.Architecture.Name, filepath.Base(path), o)
				}
			}
		}
		a, err := models.Spec{Arch: "mlp", Hidden: []int{4}}.Build(data.Shape{Channels: 3, Height: 8, Width: 8}, 3)
		testkit.OK(t, err)
		for _, o := range []importer.Options{{}, {Arch: "mlp"}, {Key: "."}, {Normalization: "half"}} {
			survives(models.New(s, a, models.Normalization{}), o)
		}
		// This program has a constant, which is no part of a state dict.
		survives(mustImport(t, s, meaning("masked"), importer.Options{}).Model, importer.Options{})
		declaration := filepath.Join(t.TempDir(), "net.yaml")
		testkit.OK(t, os.WriteFile(declaration, []byte(decomposedLayers), 0o600))
		program := mustImport(t, s, meaning("decomposed"), importer.Options{}).Model
		survives(program, importer.Options{Arch: declaration, Normalization: "none"})
	})
}
