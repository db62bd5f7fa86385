package models_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
)

func declare(t *testing.T, path, text string) (models.Architecture, error) {
	testkit.OK(t, os.WriteFile(path, []byte(text), 0o666))
	return models.ReadArchitecture(path)
}

func TestFaultyDeclarations(t *testing.T) {
	const head, broad = "global_avg_pool, flatten, linear: {name: fc, out: 10}", "conv: {name: c, out: 200000, kernel: 1}, "
	path := filepath.Join(t.TempDir(), "net.yaml")
	for cause, layers := range map[string]string{
		`line 2: unknown layer "rellu"`: "rellu, " + head,
		`did you mean "kernel"`:         "conv: {name: c, out: 4, kernl: 3}, " + head,
		"relu takes no settings":        "relu: 6, " + head,
		"needs a flatten":               "linear: {name: fc, out: 10}",
		"needs a name":                  "batch_norm, " + head,
		`two layers are named "fc"`:     "batch_norm: fc, " + head,
		"shrunk to 4×4":                 "max_pool: 8, max_pool: 8, " + head,
		"different shapes":              "sum: [[], [max_pool: 2]], " + head,
		"not the logits":                "relu",

		"limit of 268435456 values":       "conv: {name: c, out: 1000000000, kernel: 3}, " + head,
		"pads its input past the limit":   "max_pool: {kernel: 2000000000, padding: 1000000000}, " + head,
		"limit of 1073741824 parameters":  "flatten, linear: {name: fc, out: 100000000}",
		"limit of 4294967296 values":      broad + strings.Repeat("relu, ", 30) + head,
		"channels is over the limit":      broad + "lrn: 3, " + head,
		"10003 layers are over the limit": strings.Repeat("relu, ", 10_000) + head,
		"expands past the limit":          "&a {sequence: [*a]}",
	} {
		_, err := declare(t, path, "input: [3, 32, 32]\nlayers: ["+layers+"]\n")
		testkit.Refused(t, err, path, cause)
	}
}

// FuzzDeclaration checks that whatever is accepted is written, as YAML and as
// a model file's JSON, in a form that reads back the same.
func FuzzDeclaration(f *testing.F) {
	for _, path := range []string{"../examples/resnet2b.yaml", "../examples/lenet-advertorch.yaml", "checkpoint/testdata/every-layer.yaml"} {
		text, err := os.ReadFile(path)
		testkit.OK(f, err)
		f.Add(string(text))
	}
	path := filepath.Join(f.TempDir(), "net.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := declare(t, path, text)
		if err != nil {
			testkit.Refused(t, err, path)
			return
		}
		for _, marshal := range []func(any) ([]byte, error){yamlx.Marshal, json.Marshal} {
			written, err := marshal(a)
			testkit.OK(t, err)
			if again, err := declare(t, path, string(written)); err != nil || !reflect.DeepEqual(again, a) {
				t.Fatalf("%s\nreads as %+v, %v", written, again, err)
			}
		}
	})
}
