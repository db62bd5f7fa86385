package checkpoint_test

import (
	"bytes"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/pymodule"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

const small = "testdata/small.yaml"

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	testkit.OK(t, err)
	return content
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "model.pt")
	testkit.OK(t, os.WriteFile(path, content, 0o666))
	return path
}

// foreign stores weights with no description, as another program would.
func foreign(t *testing.T, weights models.Weights) string {
	path := filepath.Join(t.TempDir(), "foreign.safetensors")
	testkit.OK(t, tensorfile.Write(path, weights, nil))
	return path
}

func declared(t *testing.T, s *torch.Session, path string) *models.Model {
	a, err := models.ReadArchitecture(path)
	testkit.OK(t, err)
	return parity.Fill(s, a, parity.Normalization)
}

func mustImport(t *testing.T, s *torch.Session, path string, options importer.Options) importer.Imported {
	t.Helper()
	imported, err := importer.Import(t.Context(), s, path, options)
	testkit.OK(t, err)
	return imported
}

func refuseImport(t *testing.T, s *torch.Session, path string, options importer.Options, parts ...string) {
	t.Helper()
	_, err := importer.Import(t.Context(), s, path, options)
	testkit.Refused(t, err, parts...)
}

func same(t *testing.T, got, want *models.Model) {
	t.Helper()
	if !maps.EqualFunc(got.Weights, want.Weights, func(a, b *torch.Tensor) bool { return bytes.Equal(a.Bytes(), b.Bytes()) }) {
		t.Fatal("the weights differ")
	}
	rest := func(m *models.Model) []any { return []any{m.Architecture, m.Normalization, m.Classes, m.Preprocessing} }
	if !reflect.DeepEqual(rest(got), rest(want)) {
		t.Fatalf("got %+v, want %+v", rest(got), rest(want))
	}
}

// roundTrip checks that neither format changes a bit.
func roundTrip(t *testing.T, s *torch.Session, m *models.Model) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model")
	testkit.OK(t, checkpoint.Export(path, m, nil))
	same(t, mustImport(t, s, path, importer.Options{}).Model, m)
	testkit.OK(t, checkpoint.Save(path, m, nil))
	loaded, err := checkpoint.Load(s, path)
	testkit.OK(t, err)
	same(t, loaded, m)
}

func TestRoundTripsChangeNoBit(t *testing.T) {
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) { roundTrip(t, s, c.Model(t, s)) })
	testkit.Run(t, func(s *torch.Session) {
		m := declared(t, s, "testdata/every-layer.yaml")
		m.Classes, m.Preprocessing = []string{"<a>", "null", "1e3"}, m.Architecture.Resizing()
		m.Weights["eval.bias"].Select(0, 0).CopyFrom(s.Full(torch.Float32, math.Copysign(0, -1)))
		m.Weights["forward.inner.weight"] = m.Weights["forward.inner.weight"].ChannelsLast()
		roundTrip(t, s, m)
		roundTrip(t, s, declared(t, s, "testdata/lipschitz-layers.yaml"))
	})
}

func TestALayerThatPyTorchCannotName(t *testing.T) {
	m := &models.Model{Architecture: models.Architecture{Input: []int{1, 1, 1}, Layers: models.Sequence{
		graph.Flatten{}, graph.Linear{Name: "head.training", Out: 2},
	}}}
	testkit.Run(t, func(s *torch.Session) {
		testkit.Refused(t, pymodule.Write(s, filepath.Join(t.TempDir(), "net.py"), m), "head.training")
	})
}

func layouts(t *testing.T) []string {
	paths, err := filepath.Glob("testdata/layouts/*")
	if err != nil || len(paths) == 0 {
		t.Fatal("no layouts", err)
	}
	return paths
}

// optionsFor reads a layout's name as testdata/layouts.py writes it.
func optionsFor(layout string) (options importer.Options) {
	_, options.Key, _ = strings.Cut(strings.TrimSuffix(layout, filepath.Ext(layout)), "+")
	if !strings.HasPrefix(layout, "buffers") {
		options.Mean, options.Std = parity.Normalization.Mean, parity.Normalization.Std
	}
	return options
}

func TestEveryLayout(t *testing.T) {
	var logits []float64
	readJSON(t, "testdata/logits.json", &logits)
	for _, path := range layouts(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			options := optionsFor(filepath.Base(path))
			options.Arch = small
			testkit.Run(t, func(s *torch.Session) {
				got, want := mustImport(t, s, path, options).Model, declared(t, s, small)
				stem, _, _ := strings.Cut(filepath.Base(path), ".")
				if stored, ok := map[string]torch.DType{"float16": torch.Float16, "bfloat16": torch.BFloat16}[stem]; ok {
					for key, w := range want.Weights {
						want.Weights[key] = w.To(stored).To(torch.Float32)
					}
				} else {
					x, _ := parity.Batch(s)
					testkit.AllNear(t, "logits", got.Freeze(torch.Float32)(x), logits, 1e-5)
				}
				same(t, got, want)
			})
		})
	}
}

func TestKeys(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		options := importer.Options{Arch: small, Normalization: "none"}
		refuseImport(t, s, "testdata/layouts/two+best.pt", options, "two+best.pt", "2 state dicts (last, best)", "`key`")
		refuseImport(t, s, "testdata/layouts/modules+net.legacy", options, "(net, init_net)")
		options.Key = "bets"
		refuseImport(t, s, "testdata/layouts/two+best.pt", options, `"bets"`, "best")
		refuseImport(t, s, "testdata/layouts/bare.pt", options, "leave `key` out")
	})
	listings, err := importer.List("testdata/layouts/two+best.pt")
	testkit.OK(t, err)
	first := importer.ListedTensor{Key: "features.0.weight", DType: "float32", Shape: []int{2, 3, 3, 3}}
	if len(listings) != 2 || listings[1].Key != "best" || !reflect.DeepEqual(listings[1].Tensors[0], first) {
		t.Fatalf("%+v", listings)
	}
}

func TestFilesThatAreNoModels(t *testing.T) {
	zip, legacy, safe := read(t, "testdata/layouts/bare.pt"), read(t, "testdata/layouts/bare.legacy"), read(t, "testdata/layouts/bare.safetensors")
	flipped := bytes.Clone(zip)
	flipped[200] ^= 1
	testkit.Run(t, func(s *torch.Session) {
		refuse := func(path, byImport, byLoad string) {
			t.Helper()
			refuseImport(t, s, path, importer.Options{Arch: small, Normalization: "none"}, path, byImport)
			_, err := checkpoint.Load(s, path)
			testkit.Refused(t, err, path, byLoad)
		}
		for content, cause := range map[string]string{
			"": "empty", "<!DOCTYPE html><html>": "HTML page", "epoch,loss\n1,0.5\n": "neither",
			"version https://git-lfs.github.com/spec/v1\n": "git lfs pull", string(safe[:len(safe)-1]): "cut short",
			string(zip[:len(zip)/2]): "cut short", string(read(t, "testdata/traced.pt")[:5000]): "cut short",
			string(legacy[:len(legacy)-1]): "cut short", string(legacy[:300]): "cut short", string(flipped): "checksum",
		} {
			refuse(write(t, []byte(content)), cause, cause)
		}
		refuse(t.TempDir(), "folder", "model.safetensors")
		refuse("testdata/absent.pt", "no such file", "no such file")
		_, err := checkpoint.Load(s, "testdata/layouts/bare.safetensors")
		testkit.Refused(t, err, "no architecture", "advgap import")
	})
}

func TestDamagedDescriptions(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m, path := declared(t, s, small), filepath.Join(t.TempDir(), "model.safetensors")
		testkit.OK(t, checkpoint.Save(path, m, checkpoint.Provenance{"seed": 3}))
		if d, err := checkpoint.Describe(path); err != nil || d.Provenance["seed"] != 3.0 {
			t.Fatal(d, err)
		}
		_, metadata, err := tensorfile.Parse(read(t, path))
		testkit.OK(t, err)
		for change, cause := range map[[2]string]string{
			{`"format_version":1,"architecture":{`, `"format_version":4,"architecture":{"layers":7,`}: "upgrade advgap",
			{`"out":2`, `"out":4`}:                      "misshapen: features.0.weight",
			{`"relu"`, `"mish"`}:                        "damaged",
			{`"provenance"`, `"classes":["one"],"was"`}: "names 1 classes and has 3",
			{`0.25`, `0`}:                               "above zero",
		} {
			text := strings.Replace(metadata["advgap"], change[0], change[1], 1)
			testkit.OK(t, tensorfile.Write(path, m.Weights, map[string]string{"advgap": text}))
			_, err := checkpoint.Describe(path)
			testkit.Refused(t, err, path, cause)
		}
	})
}

func TestUnusableWeights(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m, options := declared(t, s, small), importer.Options{Arch: small, Normalization: "none"}
		refuseImport(t, s, foreign(t, m.With(models.Weights{
			"features.0.bias": s.Full(torch.Float32, math.NaN(), 2), "features.1.running_var": s.Full(torch.Float32, -1, 2),
			"linear.bias": s.Full(torch.Float64, 1e300, 3),
		}).Weights), options, "NaN", "features.0.bias, features.1.running_var, linear.bias")
		refuseImport(t, s, foreign(t, m.With(models.Weights{"linear.bias": s.Arange(3)}).Weights), options, "linear.bias is int64")
		refuseImport(t, s, foreign(t, m.With(models.Weights{"module.linear.bias": m.Weights["linear.bias"]}).Weights), options, "extra: module.linear.bias")
	})
}

func TestNormalizationOptions(t *testing.T) {
	type options = importer.Options
	testkit.Run(t, func(s *torch.Session) {
		const bare = "testdata/layouts/bare.pt"
		for cause, o := range map[string]options{
			"`mean` and `std` or `normalization` (none, half, imagenet, kuangliu, robust-overfitting)": {},

			"give both":               {Mean: []float64{0.5}},
			"not both":                {Mean: []float64{0.5}, Std: []float64{0.5}, Normalization: "none"},
			"divide both by 255":      {Mean: []float64{125.3}, Std: []float64{63}},
			"2 means":                 {Mean: []float64{0.5, 0.5}, Std: []float64{0.5}},
			"above zero":              {Mean: []float64{0.5}, Std: []float64{0}},
			`did you mean "imagenet"`: {Normalization: "imagnet"},
		} {
			o.Arch = small
			refuseImport(t, s, bare, o, cause)
		}
		refuseImport(t, s, "testdata/layouts/buffers.pt", options{Arch: small, Normalization: "none"}, "its own normalisation (mean 0.4,0.5,0.6")
		got := mustImport(t, s, bare, options{Arch: small, Mean: []float64{0.5}, Std: []float64{1, 2, 3}}).Model.Normalization
		if !reflect.DeepEqual(got, models.Normalization{Mean: []float64{0.5, 0.5, 0.5}, Std: []float64{1, 2, 3}}) {
			t.Fatal(got)
		}
	})
}
