package checkpoint_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/pymodule"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// writeModule exports a model, beside what testdata/modules.py should find.
func writeModule(t *testing.T, s *torch.Session, stem string, m *models.Model, tolerance float64, distribution string) {
	x := s.Rand(append([]int{5}, m.Architecture.Input...)...)
	gradient, logits := attacks.Gradient(m.Freeze(torch.Float32), x, func(z *torch.Tensor) *torch.Tensor {
		return z.Select(1, 0)
	})
	text := func(x *torch.Tensor) []string { // JSON has no infinite numbers.
		return lists.Each(torch.Values[float64](x), func(v float64) string { return fmt.Sprint(v) })
	}
	parameters := []string{}
	for _, p := range m.Architecture.Params() {
		if !p.Exact && !strings.Contains(p.Key, ".running_") {
			parameters = append(parameters, p.Key)
		}
	}
	want, err := json.Marshal(map[string]any{
		"x": torch.Values[float64](x), "logits": text(logits), "gradient": text(gradient),
		"parameters": parameters, "tolerance": tolerance, "distribution": distribution,
	})
	testkit.OK(t, errors.Join(err, os.WriteFile(stem+".json", want, 0o600),
		checkpoint.Export(stem+".pt", m, nil), pymodule.Write(s, stem+".py", m)))
}

func TestAgainstPyTorchModulesOfPrograms(t *testing.T) {
	python, dir := interpreter(t), t.TempDir()
	const stored = "../../cmd/advgap/testdata/"
	paths := []string{
		"testdata/hub/vit", "testdata/hub/vit_tiny_patch8_32", "testdata/hub/resnext50d_32x4d",
		stored + "v2/program.safetensors", stored + "v2/preprocessing.safetensors", stored + "v3/casts.safetensors",
		"testdata/defences/noisy-decomposed.pt2", "testdata/defences/tricks.pt2",
		onnxFixture("keras"), onnxFixture("binary"),
	}
	results, _ := filepath.Glob("testdata/*/*.safetensors")
	for _, path := range results {
		if !strings.Contains(path, "hub") {
			paths = append(paths, strings.TrimSuffix(path, ".safetensors")+".pt2")
		}
	}
	options := map[string]checkpoint.Options{
		"tuple": {Output: "2"}, "resizable": {Input: data.Shape{Height: 13, Width: 10}},
	}
	testkit.Run(t, func(s *torch.Session) {
		for i, path := range paths {
			name := strings.TrimSuffix(filepath.Base(path), ".pt2")
			if _, err := os.Stat(path); err != nil { // The results are of another format's file.
				continue
			}
			m, err := options[name].Load(s, path)
			testkit.OK(t, err)
			tolerance, distribution := 1e-4, ""
			if name == "autocast" || name == "bfloat16" || strings.HasPrefix(name, "casts") {
				tolerance = 3e-2 // Another batch takes other kernels, which round differently.
			}
			if m.Architecture.IsRandom() {
				distribution = "testdata/defences/" + strings.TrimSuffix(name, "-decomposed") + ".safetensors"
			}
			writeModule(t, s, filepath.Join(dir, fmt.Sprint(i, "-", name)), m, tolerance, distribution)
		}
		const awkward = `"); raise SystemExit(1) #` + "\n\\é"
		m := edited(t, s, `"token"`, fmt.Sprintf("%q", awkward))
		m.Weights[awkward] = m.Weights["token"]
		writeModule(t, s, filepath.Join(dir, "awkward"), m, 1e-4, "")
	})
	output, err := exec.CommandContext(t.Context(), python, "-B", "testdata/modules.py", dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// edited returns a model with some text of its stored program replaced.
func edited(t *testing.T, s *torch.Session, old, with string) *models.Model {
	m, err := checkpoint.Load(s, "testdata/exported/mixed-2.13.pt2")
	testkit.OK(t, err)
	text, err := m.Architecture.Program.MarshalJSON()
	if testkit.OK(t, err); !strings.Contains(string(text), old) {
		t.Fatalf("the program has no %s", old)
	}
	testkit.OK(t, m.Architecture.Program.UnmarshalJSON([]byte(strings.ReplaceAll(string(text), old, with))))
	return m
}

func TestAProgramsTextBecomesNoCode(t *testing.T) {
	for _, c := range []struct{ old, with, want string }{
		{`"mul.Tensor"`, `"mul.Tensor\u0000;print(1)"`, "print(1)"},
		{`"mul.Tensor"`, `"mul.__class__"`, "__class__"},
		{`"mul.Tensor"`, `"mul.out"`, "changes one of its arguments"},
		{`"other"`, `"other=print(1),a"`, "arguments"},
	} {
		testkit.Run(t, func(s *torch.Session) {
			m := edited(t, s, c.old, c.with)
			testkit.Refused(t, pymodule.Write(s, filepath.Join(t.TempDir(), "net.py"), m), c.want)
		})
	}
}
