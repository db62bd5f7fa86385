package checkpoint_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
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
			testkit.OK(t, checkpoint.Save(saved, mustImport(t, s, "testdata/hub/"+name, checkpoint.ImportOptions{}).Model, nil))
		})
		d, err := checkpoint.Describe(saved)
		if testkit.OK(t, err); d.Preprocessing != want || slices.Contains(d.Classes, "bee") != (name == "vit") {
			t.Errorf("%s: its images are %v, and its classes %q", name, d.Preprocessing, d.Classes)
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

func TestARepositoryIsDownloadedOnceIntoTheUsualCache(t *testing.T) {
	commit, corrupt := strings.Repeat("c", 40), true
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, err := os.ReadFile("testdata/hub/vit/" + path.Base(r.URL.Path))
		if err != nil || !strings.HasPrefix(r.URL.Path, "/me/vit.v1/resolve/") || r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		if corrupt && strings.HasSuffix(r.URL.Path, ".safetensors") {
			content[len(content)-1]++
		}
		_, _ = w.Write(content)
	}))
	defer server.Close()
	home := t.TempDir()
	for name, value := range map[string]string{"HF_HOME": home, "HF_ENDPOINT": server.URL, "HF_TOKEN": "", "HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "1"} {
		t.Setenv(name, value)
	}
	fails := func(name, cause string, mistake bool) {
		t.Helper()
		if _, err := checkpoint.Files(t.Context(), name); err == nil || !strings.Contains(err.Error(), cause) || fault.Is(err) != mistake {
			t.Errorf("%s: got %v, want %q", name, err, cause)
		}
	}
	fails("hf:me/vit.v1", "HF_HUB_OFFLINE", true)
	t.Setenv("HF_HUB_OFFLINE", "0")
	fails("hf:vit", "hf:OWNER/NAME", true)
	fails("hf:me/vit.v1", "HF_TOKEN", true)
	t.Setenv("HF_TOKEN", "secret")
	fails("hf:me/vit.v1", "wrong checksum", false)
	corrupt = false
	files, err := checkpoint.Files(t.Context(), "hf:me/vit.v1")
	cache := filepath.Join(home, "hub", "models--me--vit.v1")
	if testkit.OK(t, err); files[2] != filepath.Join(cache, "snapshots", commit, "model.safetensors") || string(read(t, cache+"/refs/main")) != commit {
		t.Errorf("got %q", files)
	}
	server.Close()
	_, err = checkpoint.Describe("hf:me/vit.v1")
	testkit.OK(t, err)
}

// It downloads three models, and needs timm and transformers.
func TestPublishedRepositoriesPredictAsTheirLibraries(t *testing.T) {
	testkit.Slow(t)
	python, photographs := interpreter(t), testkit.Data(t, "data/nips17-sample")
	for _, name := range []string{"hf:timm/resnet18.a1_in1k", "hf:timm/resnet50.a1_in1k", "hf:google/vit-base-patch16-224"} {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, name)
			testkit.OK(t, err)
			set, err := data.Open(t.Context(), photographs, data.Options{Preprocessing: m.Preprocessing})
			testkit.OK(t, err)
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
			t.Logf("%s gets %d of %d right", name, got.Correct(), len(want))
		})
	}
}
