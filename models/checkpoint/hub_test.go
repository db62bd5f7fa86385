package checkpoint_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func TestRepositoriesGiveTheirLibrarysResults(t *testing.T) {
	cropped := data.Preprocessing{ShortSide: 35, Interpolation: "bicubic", CropHeight: 32, CropWidth: 32}
	for name, want := range map[string]data.Preprocessing{
		"resnext50d_32x4d": cropped, "vit_tiny_patch8_32": cropped, "vit": {Height: 32, Width: 32, Interpolation: "bilinear"},
	} {
		agreesWithPyTorch(t, "testdata/hub/"+name)
		saved := filepath.Join(t.TempDir(), "model.safetensors")
		testkit.Run(t, func(s *torch.Session) {
			testkit.OK(t, checkpoint.Save(saved, mustImport(t, s, "testdata/hub/"+name, importer.Options{}).Model, nil))
		})
		d, err := checkpoint.Describe(saved)
		if testkit.OK(t, err); d.Preprocessing != want || slices.Contains(d.Classes, "bee") != (name == "vit") {
			t.Errorf("%s: its images are %v, and its classes %q", name, d.Preprocessing, d.Classes)
		}
	}
}

// repository makes a folder of one fixture's settings, another's weights, and some JSON files.
func repository(t *testing.T, base, weights string, files map[string]json.RawMessage) string {
	dir := t.TempDir()
	testkit.OK(t, os.CopyFS(dir, os.DirFS("testdata/hub/"+base)))
	if weights != base {
		testkit.OK(t, os.Remove(filepath.Join(dir, "model.safetensors")))
		testkit.OK(t, os.CopyFS(dir, os.DirFS("testdata/hub/"+weights)))
	}
	for name, content := range files {
		testkit.OK(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

func TestEachFormOfARepositoryGivesItsLibrarysLogits(t *testing.T) {
	var variants []struct {
		Base, Weights string
		Files         map[string]json.RawMessage
		Logits        []float64
	}
	readJSON(t, "testdata/hub/variants.json", &variants)
	for i, v := range variants {
		t.Run(fmt.Sprint(i, v.Weights), func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				m, err := checkpoint.Load(s, repository(t, v.Base, v.Weights, v.Files))
				testkit.OK(t, err)
				set, err := data.Open(t.Context(), "testdata/hub/photographs", data.Options{Preprocessing: m.Preprocessing})
				testkit.OK(t, err)
				im := set.Test
				x := torch.New(s, im.Pixels, im.Len(), 3, im.Shape.Height, im.Shape.Width).To(torch.Float32).Div(255)
				testkit.AllNear(t, fmt.Sprintf("with %s, logits", v.Files), m.Freeze(torch.Float32)(x), v.Logits, 2e-5)
				if named := v.Base == "vit" || strings.Contains(string(v.Files["config.json"]), "bee"); named != slices.Contains(m.Classes, "bee") {
					t.Errorf("its classes are %q", m.Classes)
				}
			})
		})
	}
}

func TestSettingsThatCannotBeFollowedAreRefused(t *testing.T) {
	const processor, index = "preprocessor_config.json", "model.safetensors.index.json"
	for _, c := range []struct{ file, content, want string }{
		{processor, `{"image_processor_type": "LevitImageProcessor", "size": 32}`, `image processor, "LevitImageProcessor"`},
		{processor, `{"feature_extractor_type": "MobileViTFeatureExtractor"}`, `image processor, "MobileViTFeatureExtractor"`},
		{processor, `{"auto_map": {"AutoImageProcessor": "mine.Processor"}, "size": 32}`, "code of its own"},
		{processor, `{"size": 32, "resample": 1}`, "in a way that advgap does not"},
		{processor, `{"size": {"shortest_edge": 32, "longest_edge": 40}}`, "in a way that advgap does not"},
		{processor, `{"size": {"max_height": 32, "max_width": 32}}`, "in a way that advgap does not"},
		{processor, `{"size": 28, "do_pad": true, "pad_size": 32}`, "in a way that advgap does not"},
		{processor, `{"size": 28, "do_center_crop": true, "crop_size": 32}`, "in a way that advgap does not"},
		{processor, `{"size": 32, "image_std": null}`, "lacks the image_mean, image_std"},
		{processor, `{"size": 32, "image_mean": "grey"}`, "the image_mean in its preprocessor_config.json"},
		{processor, `{"size": 3`, "preprocessor_config.json is not a JSON object"},
		{"config.json", `{"model_type": "vit", "image_size": 32, "num_hidden_layers": 1}`, "has 1 layers, and its weights 2"},
		{"config.json", `{"model_type": "segformer", "num_attention_heads": [1, 2]}`, `this is "segformer"`},
		{"config.json", `{"architecture": "resnet18", "pretrained_cfg": {"crop_pct": "all"}}`, "the pretrained_cfg.crop_pct in its config.json"},
		{"config.json", `{"architecture": "resnet18", "pretrained_cfg": {"label_offset": 1}}`, "leaves out its first classes"},
		{index, `{"weight_map": {"a": "../model.safetensors"}}`, "files that lie beside it"},
		{index, `{"weight_map": {"a": "lost.safetensors"}}`, "it has no lost.safetensors"},
	} {
		dir := repository(t, "vit", "shards", map[string]json.RawMessage{c.file: []byte(c.content)})
		if _, err := checkpoint.Describe(dir); !fault.Is(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.content, err, c.want)
		}
	}
}

func TestOtherRepositoriesGetTheirLinesOfPython(t *testing.T) {
	for config, want := range map[string]string{
		`{"architecture": "resnet50_gn", "pretrained_cfg": {"input_size": [3, 8, 8]}}`:                                   `timm.create_model("local-dir:`,
		`{"architecture": "resnet18", "model_args": {"act_layer": "gelu"}, "pretrained_cfg": {"input_size": [3, 8, 8]}}`: "torch.export.save",
		`{"model_type": "convnext", "image_size": 224}`:                                                                  "AutoModelForImageClassification",
		`{"learning_rate": 1}`: "neither",
	} {
		dir := t.TempDir()
		testkit.OK(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
		if _, err := checkpoint.Describe(dir); !fault.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

func TestLinesOfPythonKeepTheRevision(t *testing.T) {
	for config, want := range map[string]string{
		`{"architecture": "resnet50_gn", "pretrained_cfg": {"input_size": [3, 8, 8]}}`: `"hf-hub:me/net@v2"`,
		`{"model_type": "convnext"}`: `"me/net", revision="v2"`,
	} {
		cache, commit := t.TempDir(), strings.Repeat("c", 40)
		for name, content := range map[string]string{"refs/v2": commit, "snapshots/" + commit + "/config.json": config} {
			file := filepath.Join(cache, "models--me--net", name)
			testkit.OK(t, os.MkdirAll(filepath.Dir(file), 0o700))
			testkit.OK(t, os.WriteFile(file, []byte(content), 0o600))
		}
		t.Setenv("HF_HUB_CACHE", cache)
		t.Setenv("HF_HUB_OFFLINE", "1")
		if _, err := checkpoint.Describe("hf:me/net@v2"); !fault.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", config, err)
		}
	}
}

// At its own size this ResNet pools an odd side, so it has to come through torch.export.
func TestAgainstPyTorchLinesOfPythonRun(t *testing.T) {
	python, dir := interpreter(t), t.TempDir()
	run := func(lines string) {
		command := exec.CommandContext(t.Context(), python, "-c", lines)
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	run(`import timm; timm.models._hub.save_for_hf(timm.create_model("resnet10t.c3_in1k"), ".", safe_serialization=True)`)
	_, err := checkpoint.Describe(dir)
	reason, lines, _ := strings.Cut(fmt.Sprint(err), "\n\n")
	if !strings.Contains(reason, "odd number of pixels") {
		t.Fatalf("got %v", err)
	}
	run(lines)
	testkit.Run(t, func(s *torch.Session) {
		m, err := checkpoint.Load(s, filepath.Join(dir, "model.pt2"))
		testkit.OK(t, err)
		testkit.AllNear(t, "the mean", torch.New(s, m.Normalization.Mean, 3), []float64{0.485, 0.456, 0.406}, 1e-6)
	})
}

// It downloads three models, and needs timm and transformers. Its smaller form needs only timm.
func TestPublishedRepositoriesPredictAsTheirLibraries(t *testing.T) {
	testkit.Claim(t)
	python, photographs := interpreter(t), testkit.Data(t, "data/nips17-sample")
	names := []string{"hf:timm/resnet18.a1_in1k", "hf:timm/resnet50.a1_in1k", "hf:google/vit-base-patch16-224"}
	for _, name := range testkit.Sized(names[:1], names) {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, name)
			testkit.OK(t, err)
			set, err := data.Open(t.Context(), photographs, data.Options{Preprocessing: m.Preprocessing})
			testkit.OK(t, err)
			set.Test = testkit.Sized(set.Test.First(20), set.Test)
			got, err := eval.Pass{Model: m.Freeze(torch.Float32), BatchSize: 20}.Run(t.Context(), s, set.Test)
			testkit.OK(t, err)
			args := []string{"-B", "testdata/hub.py", name}
			for _, file := range set.Test.Names {
				args = append(args, filepath.Join(photographs, "images", path.Base(file)))
			}
			script := exec.CommandContext(t.Context(), python, args...)
			script.Stderr = t.Output()
			text, err := script.Output()
			testkit.OK(t, err)
			var want []int
			if testkit.OK(t, json.Unmarshal(text, &want)); !slices.Equal(got.Predictions, want) {
				t.Errorf("%s: got %v, want %v", name, got.Predictions, want)
			}
			t.Logf("%s classifies %d of %d correctly", name, got.Correct(), len(want))
		})
	}
}
