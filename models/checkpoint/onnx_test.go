package checkpoint_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func onnxFixture(name string) string { return "testdata/onnx/" + name + ".onnx" }

// agreesWithOnnxruntime checks each output of a file against the results that lie beside it.
func agreesWithOnnxruntime(t *testing.T, path string) {
	want, _, err := tensorfile.Parse(read(t, strings.TrimSuffix(path, ".onnx")+".safetensors"))
	testkit.OK(t, err)
	for output, results := range want {
		if output == "x" || output == "gradient" {
			continue
		}
		t.Run(output, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				options := checkpoint.Options{Output: output}
				if strings.Contains(path, "any-size") {
					options.Input = data.Shape{Height: 7, Width: 5}
				}
				m, err := options.Open(s, path)
				testkit.OK(t, err)
				if _, _, is := m.Architecture.Program.Recorded(); is != (output == "chunked") {
					t.Errorf("its notes are %s", m.Architecture.Program.Notes())
				}
				x, f := m.Images(want["x"].Upload(s).To(torch.Float32)), m.Network.Freeze(torch.Float32)
				gradient, got := attacks.Gradient(f, x, func(z *torch.Tensor) *torch.Tensor { return z.Select(1, 0) })
				if m.Signature.SingleOutput {
					got = s.Call("sigmoid", got.Select(1, 1))[0]
				}
				expected, tolerance := results.Upload(s), 1e-4
				if want["x"].DType == torch.Float16 {
					tolerance = 3e-3
				}
				tolerance *= expected.Abs().Max().Item()
				testkit.AllNear(t, "output", got, torch.Values[float64](expected), tolerance)
				if raw, has := want["gradient"]; has { // Rounding turns a few ReLUs off.
					apart := gradient.Sub(raw.Upload(s)).Norm(2).Item() / raw.Upload(s).Norm(2).Item()
					testkit.Near(t, "the gradient's error", apart, 0, 3e-2)
				}
			})
		})
	}
}

func eachONNX(t *testing.T, dir string, least int) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.onnx"))
	if len(paths) < least {
		t.Fatalf("%s has only %d files", dir, len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { agreesWithOnnxruntime(t, path) })
	}
}

func TestONNXOperatorsAndInputs(t *testing.T) { eachONNX(t, "testdata/onnx", 15) }

func competitionNetworks(t *testing.T) []string {
	paths, _ := filepath.Glob(testkit.Data(t, "data/vnncomp2021/*/*.onnx"))
	if len(paths) == 0 {
		t.Skip("needs data/vnncomp2021 under ADVGAP_TEST_DATA")
	}
	return paths
}

// ADVGAP_TEST_ONNX may name a folder that testdata/onnx_families.py has filled with any others.
func TestAgainstPyTorchAndOnnxruntime(t *testing.T) {
	if dir := os.Getenv("ADVGAP_TEST_ONNX"); dir != "" {
		eachONNX(t, dir, 1)
		return
	}
	python := interpreter(t)
	check := func(t *testing.T, script string, least int, files ...string) {
		dir := t.TempDir()
		arguments := append([]string{"-B", script, dir}, files...)
		if output, err := exec.CommandContext(t.Context(), python, arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		eachONNX(t, dir, least)
	}
	t.Run("families", func(t *testing.T) { check(t, "testdata/onnx_families.py", 16) })
	t.Run("VNN-COMP", func(t *testing.T) { check(t, "testdata/onnx_fixtures.py", 7, competitionNetworks(t)...) })
}

// Plain networks become layers from any layout, and so have certificates and bounds.
func TestONNXLowersToLayers(t *testing.T) {
	const dense = "flatten linear relu linear"
	for name, want := range map[string]string{
		"column": dense, "matlab": dense, "no-channels": dense, "binary": dense,
		"late-norms": "conv relu conv " + dense + " linear relu linear",
		"grey-last":  "conv " + dense, "flat-last": "conv " + dense, "any-size": "conv global_avg_pool " + dense,
		"oblong": "conv relu conv max_pool avg_pool " + dense,
		"keras":  "conv relu conv sum concat max_pool flatten linear global_avg_pool flatten linear sum",
	} {
		d, err := checkpoint.Describe(onnxFixture(name))
		testkit.OK(t, err)
		if a, _ := d.Architecture.WithoutSoftmax(); kinds(a) != want {
			t.Errorf("%s has %s", name, kinds(a))
		}
	}
	t.Run("VNN-COMP", func(t *testing.T) {
		for _, path := range competitionNetworks(t) {
			d, err := checkpoint.Describe(path)
			testkit.OK(t, err)
			if got := kinds(d.Architecture); strings.Contains(got, "aten.") {
				t.Errorf("%s has %s", path, got)
			} else {
				testkit.OK(t, certify.Check(d.Architecture))
			}
		}
	})
}

func TestONNXOnTheScaleOf255(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		imported := mustImport(t, s, onnxFixture("keras"), importer.Options{})
		n := imported.Model.Normalization
		want := []float64{0.5, 0.4, 0.3, 0.2, 0.25, 0.5}
		testkit.AllNear(t, "the normalisation", torch.New(s, slices.Concat(n.Mean, n.Std)), want, 1e-6)
		if !strings.Contains(strings.Join(imported.Notes, ""), "0 to 255") {
			t.Errorf("its notes are %q", imported.Notes)
		}
		saved, x := filepath.Join(t.TempDir(), "m.safetensors"), s.Rand(2, 3, 8, 6)
		testkit.OK(t, checkpoint.Save(saved, imported.Model, nil))
		loaded, err := checkpoint.Load(s, saved)
		testkit.OK(t, err)
		want = torch.Values[float64](imported.Model.Freeze(torch.Float32)(x))
		testkit.AllNear(t, "the saved model's output", loaded.Freeze(torch.Float32)(x), want, 0)
	})
}

func TestAFlatONNXInputTakesTheDatasShape(t *testing.T) {
	for given, want := range map[data.Shape][]int{
		{}:                                   {1, 4, 4},
		{Channels: 1, Height: 2, Width: 8}:   {1, 2, 8},
		{Channels: 3, Height: 32, Width: 32}: {1, 4, 4},
	} {
		d, err := checkpoint.Options{Input: given}.Describe(onnxFixture("column"))
		if testkit.OK(t, err); !slices.Equal(d.Architecture.Input, want) {
			t.Errorf("for %v it takes %v", given, d.Architecture.Input)
		}
	}
	d, err := checkpoint.Describe(onnxFixture("binary"))
	if testkit.OK(t, err); !strings.Contains(strings.Join(d.Architecture.Program.Notes(), ""), "C, H, W order") {
		t.Error("no note tells of the order that was assumed")
	}
}

// editedONNX returns a fixture, in a folder of its own, with some bytes replaced by as many others.
func editedONNX(t *testing.T, name, old, with string) string {
	content, path := read(t, onnxFixture(name)), filepath.Join(t.TempDir(), "edited.onnx")
	if !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s has no %q", name, old)
	}
	testkit.OK(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte(old), []byte(with)), 0o600))
	return path
}

// onnxruntime has no Erfc, so it is checked against Erf.
func TestONNXHasTensorFlowsErfc(t *testing.T) {
	want, _, err := tensorfile.Parse(read(t, "testdata/onnx/pointwise-operators.safetensors"))
	testkit.OK(t, err)
	testkit.Run(t, func(s *torch.Session) {
		path := editedONNX(t, "pointwise-operators", "\x22\x04Tanh", "\x22\x04Erfc")
		m, err := checkpoint.Options{Output: "Tanh"}.Open(s, path)
		testkit.OK(t, err)
		got := m.Network.Freeze(torch.Float32)(m.Images(want["x"].Upload(s)))
		testkit.AllNear(t, "erf + erfc", got.Add(want["Erf"].Upload(s)), slices.Repeat([]float64{1}, 36), 1e-5)
	})
}

func TestONNXFilesThatAreRefused(t *testing.T) {
	for path, want := range map[string][]string{
		editedONNX(t, "keras", "Relu", "LSTM"):                         {`operator "LSTM"`, "FILE.py:NAME"},
		editedONNX(t, "keras", "strides", "stripes"):                   {"Conv node", `attribute "stripes"`},
		editedONNX(t, "keras", "\x0a\x00\x10\x0d", "\x0a\x00\x10\x06"): {"opset 6"},
		editedONNX(t, "keras", "\x0a\x04n0_0", "\x0a\x04n2_0"):         {"computed from itself"},
		write(t, read(t, onnxFixture("keras"))[:1000]):                 {"cut short"},
		onnxFixture("early-operators"):                                 {"12 outputs (clip, clip_low", "`output`"},
	} {
		_, err := checkpoint.Describe(path)
		testkit.Refused(t, err, append(want, path)...)
	}
}

func TestONNXWeightsLieWithinTheFolder(t *testing.T) {
	weights := read(t, "testdata/onnx/weights")
	refused := func(path, cause string) {
		t.Helper()
		_, err := checkpoint.Describe(path)
		testkit.Refused(t, err, path, cause)
	}
	above := editedONNX(t, "any-size", "weights", "../data")
	outside := filepath.Join(filepath.Dir(above), "../data")
	testkit.OK(t, os.WriteFile(outside, weights, 0o600))
	refused(above, "outside its folder")

	path := editedONNX(t, "any-size", "weights", "weights")
	beside := filepath.Join(filepath.Dir(path), "weights")
	refused(path, "missing")
	testkit.OK(t, os.Symlink(outside, beside))
	refused(path, "outside its folder")
	testkit.OK(t, errors.Join(os.Remove(beside), os.WriteFile(beside, weights[:100], 0o600)))
	refused(path, "cut short")

	// A link to the model finds the weights beside its target, and a job's identity covers them.
	link := filepath.Join(t.TempDir(), "named.pt2")
	testkit.OK(t, errors.Join(os.WriteFile(beside, weights, 0o600), os.Symlink(path, link)))
	_, err := checkpoint.Describe(link)
	files, filesErr := checkpoint.Files(t.Context(), link)
	if testkit.OK(t, errors.Join(err, filesErr)); len(files) != 2 || !bytes.Equal(read(t, files[1]), weights) {
		t.Errorf("its files are %v", files)
	}
}

// Whatever a file says, opening it gives a model or an error. The seeds change a few bytes each.
func FuzzONNX(f *testing.F) {
	paths, _ := filepath.Glob(onnxFixture("*"))
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		content := testkit.Must(os.ReadFile(paths[random.IntN(len(paths))]))
		for range 1 + random.IntN(2) {
			content[random.IntN(len(content))] = byte(random.IntN(1 << random.IntN(9)))
		}
		f.Add(content, uint8(random.IntN(80)))
	}
	f.Fuzz(func(t *testing.T, content []byte, output uint8) {
		path, options := write(t, content), checkpoint.Options{Output: strconv.Itoa(int(output))}
		d, err := options.Describe(path)
		if err == nil && isSmall(d) {
			testkit.Run(t, func(s *torch.Session) { _, err = options.Open(s, path) })
		}
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

// isSmall reports whether a program is quick to run.
func isSmall(d checkpoint.Description) bool {
	g, batch, _ := d.Architecture.Program.Recorded()
	large := func(n *graph.Node) bool { return float64(batch)*number.Volume(n.Shape) > 1e6 }
	return !slices.ContainsFunc(g.Nodes, large)
}
