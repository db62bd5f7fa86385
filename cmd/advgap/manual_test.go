package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// TestManual runs each page's commands in order, as one bash script in a folder of
// its own. Beforehand, testdata/manual/prepare.sh makes the files that the pages
// name, and shrink.sh has the commands take flags that make them quick.
// -run TestManual/guides-transfer runs one page.
func TestManual(t *testing.T) {
	testkit.Claim(t)
	pages, _ := filepath.Glob("../../docs/*.md")
	guides, _ := filepath.Glob("../../docs/guides/*.md")
	pages = slices.DeleteFunc(append(pages, guides...), func(page string) bool { // TestInstall runs the first, and the Python tests the second.
		return slices.Contains([]string{"getting-started.md", "python.md"}, filepath.Base(page))
	})
	standIns := t.TempDir()
	writeCIFAR(t, standIns)
	writeCheckpoints(t, standIns)
	runOffline(t, standIns, "prepare.sh", `source "$ROOT/cmd/advgap/testdata/manual/prepare.sh"`)

	for _, page := range append(pages, "../../README.md") {
		t.Run(strings.NewReplacer("../../", "", "docs/", "", "/", "-").Replace(page), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			testkit.OK(t, err)
			dir := t.TempDir()
			testkit.OK(t, os.CopyFS(dir, os.DirFS(standIns)))
			out := runOffline(t, dir, filepath.Base(page), script(string(text)))
			t.Logf("\n%s", strings.Join(regexp.MustCompile(`(?m)^(ran|covered) .*`).FindAllString(out, -1), "\n"))
			if skipped := regexp.MustCompile(`(?m)^skipped .*`).FindAllString(out, -1); skipped != nil {
				t.Skip(strings.Join(skipped, "\n"))
			}
		})
	}
}

// runOffline runs a bash script in dir, and fails the test if it tries to download anything.
func runOffline(t *testing.T, dir, name, script string) string {
	t.Helper()
	internet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a command tried to download %s", r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer internet.Close()

	shell := exec.CommandContext(t.Context(), "bash", "-c", script, name)
	shell.Dir = dir
	shell.Env = append(shell.Environ(), "ROOT="+promise.Root(t), "ADVGAP_MIRROR="+internet.URL, "no_proxy=", "NO_PROXY=",
		"OMP_NUM_THREADS=1", // the pages run side by side
		"http_proxy="+internet.URL, "HTTP_PROXY="+internet.URL, "https_proxy="+internet.URL, "HTTPS_PROXY="+internet.URL)
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

// fileName finds what a yaml block is called: "# NAME.yaml" at its top, or else the next command's file.
var fileName = regexp.MustCompile(`(?:# |advgap \w+ |--arch )([\w-]+\.yaml)`)

// script turns a page into bash with the same line numbers. It keeps the sh blocks
// and the console blocks' commands, and writes each yaml block to its file.
func script(page string) string {
	lines := strings.Split(page, "\n")
	bash, language := make([]string, len(lines)), ""
	bash[0] = `source "$ROOT/cmd/advgap/testdata/manual/shrink.sh"`
	for i, line := range lines {
		opened, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case opened == "yaml" && isFence:
			name := "unnamed.yaml"
			if match := fileName.FindStringSubmatch(strings.Join(lines[i:], "\n")); match != nil {
				name = match[1]
			}
			bash[i] = fmt.Sprintf("cat >%s <<'%s'", name, strings.TrimSuffix(line, "yaml"))
		case language == "yaml", !isFence && slices.Contains([]string{"sh", "bash", "shell"}, language):
			bash[i] = line
		case language == "console" && strings.HasPrefix(line, "$ "):
			bash[i] = line[2:]
		}
		if isFence {
			language = opened
		}
	}
	return strings.Join(bash, "\n")
}

func TestAPageBecomesAScriptLineForLine(t *testing.T) {
	page := "# Title\n```yaml\na: 1\n```\nprose\n```sh\nadvgap run a.yaml \\\n  --json\n```\n```console\n$ ls\noutput\n```\n```go\ncode\n```"
	want := "cat >a.yaml <<'```'\na: 1\n```\n\n\nadvgap run a.yaml \\\n  --json\n\n\nls\n\n\n\n\n"
	if _, got, _ := strings.Cut(script(page), "\n"); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// writeCIFAR writes a few images of Fashion-MNIST as CIFAR-10's and CIFAR-100's batches.
func writeCIFAR(t *testing.T, dir string) {
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{Resize: 32})
	testkit.OK(t, err)
	batch := func(im *data.Images, n int, coarseLabel ...byte) (records []byte) {
		for i, label := range im.Labels[:n] {
			grey := im.Pixels[i*32*32:][:32*32]
			records = append(records, slices.Concat(coarseLabel, []byte{byte(label)}, grey, grey, grey)...)
		}
		return records
	}
	for name, records := range map[string][]byte{
		"data_batch_1.bin": batch(set.Train, 100), "test_batch.bin": batch(set.Test, 50),
		"train.bin": batch(set.Train, 100, 0), "test.bin": batch(set.Test, 50, 0),
	} {
		testkit.OK(t, atomicfile.WriteBytes(filepath.Join(dir, name), records))
	}
}

// writeCheckpoints writes narrow networks' bare state dicts. Import knows a format by its content, not its name.
func writeCheckpoints(t *testing.T, dir string) {
	testkit.Run(t, func(s *torch.Session) {
		for name, arch := range map[string]string{"a.pth": "resnet18", "b.pth": "vgg11"} {
			a, err := models.Spec{Arch: arch, Width: 1.0 / 16}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
			testkit.OK(t, err)
			testkit.OK(t, tensorfile.Write(filepath.Join(dir, name), models.New(s, a, models.Normalization{}).Weights, nil))
		}
	})
}
