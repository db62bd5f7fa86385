package checkpoint_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// compare checks a model against PyTorch's results, which lie beside its export, to within some relative errors.
func compare(t *testing.T, s *torch.Session, m *models.Model, path string, inLogits, inGradient float64) {
	want, _, err := tensorfile.Parse(read(t, strings.TrimSuffix(path, ".pt2")+".safetensors"))
	testkit.OK(t, err)
	first := func(z *torch.Tensor) *torch.Tensor { return z.Select(1, 0) }
	gradient, logits := attacks.Gradient(m.Freeze(torch.Float32), want["x"].Upload(s), first)
	apart := func(got *torch.Tensor, name string) float64 {
		return got.Sub(want[name].Upload(s)).Norm(2).Item() / (want[name].Upload(s).Norm(2).Item() + 1e-9)
	}
	testkit.Near(t, "the logits' error", apart(logits, "logits"), 0, inLogits)
	if _, has := want["gradient"]; has { // PyTorch cannot differentiate every export.
		testkit.Near(t, "the gradient's error", apart(gradient, "gradient"), 0, inGradient)
	}
}

func agreesWithPyTorch(t *testing.T, path string) {
	testkit.Run(t, func(s *torch.Session) {
		m, err := checkpoint.Load(s, path)
		testkit.OK(t, err)
		compare(t, s, m, path, 1e-3, 3e-2) // Rounding turns a few ReLUs off.
		if notes := m.Architecture.Program.Notes(); len(notes) > 0 != strings.Contains(filepath.Base(path), "chunked") {
			t.Errorf("its notes are %s", notes)
		}
	})
}

func eachExport(t *testing.T, dir string, least int) {
	results, _ := filepath.Glob(filepath.Join(dir, "*.safetensors"))
	if len(results) < least {
		t.Fatalf("%s has only %d exports", dir, len(results))
	}
	for _, path := range results {
		stem := strings.TrimSuffix(path, ".safetensors")
		t.Run(filepath.Base(stem), func(t *testing.T) { agreesWithPyTorch(t, stem+".pt2") })
	}
}

// ADVGAP_TEST_EXPORTS may name a folder that testdata/families.py has filled with any others.
func TestAgainstPyTorchFamilies(t *testing.T) {
	dir := os.Getenv("ADVGAP_TEST_EXPORTS")
	if dir == "" {
		dir = t.TempDir()
		if output, err := exec.CommandContext(t.Context(), interpreter(t), "-B", "testdata/families.py", dir).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	eachExport(t, dir, 12)
}

func TestExports(t *testing.T) { eachExport(t, "testdata/exported", 7) }

const plainExport = "testdata/exported/plain.pt2"

// rewritten returns an export with its program changed.
func rewritten(t testing.TB, path string, change func(program []byte) []byte) string {
	source, err := zip.OpenReader(path)
	testkit.OK(t, err)
	defer source.Close()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, file := range source.File {
		record, err := fs.ReadFile(source, file.Name)
		if testkit.OK(t, err); strings.HasSuffix(file.Name, "models/model.json") {
			record = change(record)
		}
		w, err := archive.CreateHeader(&zip.FileHeader{Name: file.Name})
		testkit.OK(t, err)
		_, err = w.Write(record)
		testkit.OK(t, err)
	}
	path = filepath.Join(t.TempDir(), "changed.pt2")
	testkit.OK(t, errors.Join(archive.Close(), os.WriteFile(path, content.Bytes(), 0o600)))
	return path
}

func TestExportsThatAreRefused(t *testing.T) {
	replaced := func(old, with string) string {
		return rewritten(t, plainExport, func(program []byte) []byte { return bytes.Replace(program, []byte(old), []byte(with), 1) })
	}
	for path, want := range map[string][]string{
		"testdata/exported/unlisted.pt2":          {`"lgamma"`, "FILE.py:NAME"},
		"testdata/exported/training.pt2":          {`module "bn"`, "training mode", "model.eval()"},
		"testdata/defences/mixup.pt2":             {"depend on the rest of its batch"},
		meaning("stateful"):                       {`changes its tensor "count"`},
		meaning("branch"):                         {"cond", "FILE.py:NAME"},
		meaning("selection"):                      {`"index"`, "the images' values", "FILE.py:NAME"},
		meaning("tuple"):                          {"0 of shape [2 3], 2 of shape [2 3]", "`output`"},
		"testdata/exported/coupled.pt2":           {"depend on the rest of its batch"},
		replaced("aten.conv2d", "aten.from_file"): {`module "conv"`, `"from_file"`},
		replaced(`"name":"bias"`, `"name":"out"`): {"out=", "model.eval()"},
		replaced(`"major":8`, `"major":9`):        {"schema 9", "upgrade advgap"},
	} {
		testkit.Run(t, func(s *torch.Session) {
			_, err := checkpoint.Load(s, path)
			testkit.Refused(t, err, append(want, path)...)
		})
	}
}

func kinds(a models.Architecture) string {
	var all []string
	for _, n := range a.Graph().Nodes[1:] {
		all = append(all, n.Op.Kind())
	}
	return strings.Join(all, " ")
}

// An export of plain layers becomes the graph of their declaration, and so has its speed and its bounds.
func TestAnExportLowersToLayers(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := mustImport(t, s, plainExport, importer.Options{}).Model
		if got := kinds(m.Architecture); got != "conv batch_norm relu global_avg_pool flatten dropout linear" {
			t.Errorf("got %s", got)
		}
		testkit.AllNear(t, "the normalisation", torch.New(s, slices.Concat(m.Normalization.Mean, m.Normalization.Std), 6), []float64{0.5, 0.4, 0.3, 0.25, 0.25, 0.25}, 1e-7)
		refuseImport(t, s, plainExport, importer.Options{Normalization: "imagenet"}, "its own normalisation")
	})
}

func TestAProgramIsSavedAndExported(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := mustImport(t, s, "testdata/exported/mixed-2.13.pt2", importer.Options{Normalization: "half"}).Model
		saved, dict, x := filepath.Join(t.TempDir(), "m.safetensors"), filepath.Join(t.TempDir(), "m.pt"), s.Rand(3, 3, 8, 8)
		testkit.OK(t, errors.Join(checkpoint.Save(saved, m, nil), checkpoint.Export(dict, m, nil)))
		loaded, err := checkpoint.Load(s, saved)
		testkit.OK(t, err)
		for _, again := range []*models.Model{loaded, mustImport(t, s, dict, importer.Options{}).Model} {
			testkit.AllNear(t, "logits", again.Freeze(torch.Float32)(x), torch.Values[float64](m.Freeze(torch.Float32)(x)), 0)
		}
	})
}

// Whatever a program says, loading it gives a model or an error. The seeds change one token each.
func FuzzExport(f *testing.F) {
	const path = "testdata/exported/mixed-2.13.pt2"
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		f.Add(random.Uint32(), random.Uint32(), random.Uint32(), uint32(0))
	}
	tokens := regexp.MustCompile(`-?\d+\b|true|false|"torch\.ops[\w.]+"|\{"name":"\w+"\}|\[[-\d,]*\]`)
	odd := strings.Fields(`0 -1 -7 1 64 9223372036854775807 -9223372036854775808 null [] [0] [-1,-1] [2,2,2,2,2] {} "x"`)
	f.Fuzz(func(t *testing.T, place, value, otherPlace, otherValue uint32) {
		changed := rewritten(t, path, func(program []byte) []byte {
			for _, change := range [][2]uint32{{place, value}, {otherPlace, otherValue}} {
				if found := tokens.FindAllIndex(program, -1); change[1] > 0 {
					at, other := found[int(change[0])%len(found)], found[int(change[1]/2)%len(found)]
					with := program[other[0]:other[1]]
					if change[1]%2 == 0 {
						with = []byte(odd[int(change[1]/2)%len(odd)])
					}
					program = slices.Concat(program[:at[0]], with, program[at[1]:])
				}
			}
			return program
		})
		testkit.Run(t, func(s *torch.Session) {
			err := s.Scope(func() error { _, err := checkpoint.Load(s, changed); return err })
			if err != nil && !strings.Contains(err.Error(), changed) {
				t.Errorf("the error does not name the file: %v", err)
			}
		})
	})
}
