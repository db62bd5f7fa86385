package checkpoint_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/pymodule"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func interpreter(t *testing.T) string {
	python := os.Getenv("ADVGAP_TEST_PYTHON")
	if python == "" {
		t.Skip("needs ADVGAP_TEST_PYTHON, an interpreter with torch, torchvision, safetensors, timm, transformers and onnx")
	}
	return python
}

// against runs testdata/against.py, and returns the logits of each file.
func against(t *testing.T, python, verb, dir string) (logits map[string][]float64) {
	command := exec.CommandContext(t.Context(), python, "-B", "testdata/against.py", verb, dir)
	command.Env = append(os.Environ(), "PYTHONPATH=../../internal/testkit/parity/testdata")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	readJSON(t, filepath.Join(dir, "logits.json"), &logits)
	return logits
}

func readJSON(t *testing.T, path string, into any) {
	testkit.OK(t, json.Unmarshal(read(t, path), into))
}

func TestAgainstPyTorchImport(t *testing.T) {
	dir := t.TempDir()
	logits := against(t, interpreter(t), "write", dir)
	if len(logits) < len(models.Names())+4*len(layouts(t)) {
		t.Fatalf("PyTorch wrote only %d files", len(logits))
	}
	for name, want := range logits {
		t.Run(name, func(t *testing.T) {
			arch, layout, _ := strings.Cut(strings.TrimSuffix(name, ".pt"), "/")
			options := optionsFor(layout)
			if arch, _, _ = strings.Cut(arch, "+"); twins[arch] != nil {
				options.Arch = arch
			} else if strings.HasPrefix(arch, "lip-") {
				t.Skip("a bare state dict does not show its layers")
			}
			testkit.Run(t, func(s *torch.Session) {
				m := mustImport(t, s, filepath.Join(dir, name), options).Model
				x, _ := parity.Batch(s)
				exact := m.With(nil) // In float32, the deepest ResNets' own rounding would pass the tolerance.
				for key, w := range m.Weights {
					exact.Weights[key] = w.To(torch.Float64)
				}
				testkit.AllNear(t, "logits", exact.Freeze(torch.Float64)(x.To(torch.Float64)), want, 1e-5)
				roundTrip(t, s, m)
			})
		})
	}
}

func TestAgainstPyTorchExport(t *testing.T) {
	python, dir := interpreter(t), t.TempDir()
	testkit.Run(t, func(s *torch.Session) {
		awkward := declared(t, s, "testdata/every-layer.yaml")
		awkward.Classes = []string{`"]; raise SystemExit(1) #`, "two\nlines\\", "é\u2028🙂"}
		all := map[string]*models.Model{"awkward": awkward, "raw": parity.Fill(s, awkward.Architecture, models.Normalization{})}
		all["lipschitz"] = declared(t, s, "testdata/lipschitz-layers.yaml")
		for _, c := range parity.Cases(t) {
			a, err := models.Spec{Arch: c.Arch, Width: c.Width}.Build(parity.Images().Shape, 3)
			testkit.OK(t, err)
			all[c.Arch] = parity.Fill(s, a, parity.Normalization)
		}
		for name, m := range all {
			testkit.OK(t, checkpoint.Export(filepath.Join(dir, name+".pt"), m, nil))
			testkit.OK(t, pymodule.Write(s, filepath.Join(dir, name+".py"), m))
		}
		logits := against(t, python, "load", dir)
		x, _ := parity.Batch(s)
		for name, m := range all {
			testkit.AllNear(t, name, m.Freeze(torch.Float32)(x), logits[name+".pt"], 1e-4)
		}
		var classes []string
		if readJSON(t, filepath.Join(dir, "awkward.json"), &classes); !slices.Equal(classes, awkward.Classes) {
			t.Fatalf("Python read the classes as %q", classes)
		}
	})
}
