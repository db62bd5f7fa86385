package advgap_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/advgap/advgap/internal/testkit"
)

// machine has functions take the place of the tools that libtorch.sh calls. GPU_INFO is what nvidia-smi knows.
const machine = `set -euo pipefail
source "$1"
libtorch() { # FOLDER [CUDA KERNEL...]
  mkdir -p "$1"/{lib,include/torch/headeronly}
  printf '#define TORCH_VERSION_%s\n' "MAJOR 2" "MINOR 13" >"$1/include/torch/headeronly/version.h"
  touch "$1/lib/libtorch_cpu.so"
  [ $# = 1 ] || printf 'libcudart.so.%s => %s\n%s\n' "$2" "${RUNTIME:-/lib}" "$(printf 'code=%s;' "${@:3}")" >"$1/lib/libtorch_cuda.so"
}
ldd() { head -1 "$1"; }
nvidia-smi() { [ -n "${GPU_INFO:-}" ] && echo "$GPU_INFO"; }
python_libtorch() { [ -d python ] && echo python; }
conda_tool() { [ -n "${CONDA:-}" ] && echo conda; }
conda() { echo "conda for [$CONDA_OVERRIDE_CUDA]: $*" && libtorch "$LIBTORCH_HOME" 12 sm_60 sm_70 sm_80; }
python3() { echo "python3 $*" && libtorch "$LIBTORCH_HOME/torch" 12 sm_60 sm_70 sm_80; }
`

func setUp(t *testing.T, dir, before string) (string, error) {
	script, err := filepath.Abs("third_party/libtorch.sh")
	testkit.OK(t, err)
	shell := exec.Command("bash", "-c", machine+before+"\nfind_libtorch", "build.sh", script)
	// The mirror is a folder that does not exist, so nothing is fetched unless a test serves it.
	shell.Dir, shell.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "LIBTORCH_MIRROR=file:///nowhere"}
	out, err := shell.CombinedOutput()
	return string(out), err
}

func TestSetUpGetsABuildThatRunsOnTheGPU(t *testing.T) {
	const a100, v100, cu130 = `GPU_INFO="8.0, 580.95.05"; `, `GPU_INFO="7.0, 580.95.05"; `, "libtorch python 13 sm_75 sm_80 sm_120; "
	for _, c := range []struct {
		before string
		fails  bool
		want   []string
	}{
		{"libtorch python", false, []string{"(the active Python's"}},
		{cu130 + `GPU_INFO="8.9, 580.95.05"`, false, []string{"(the active Python's"}},
		{`libtorch python 12 sm_80 compute_80; GPU_INFO="12.0, 570.1"`, false, []string{"(the active Python's"}},
		{a100 + "libtorch python; LIBTORCH_CUDA=0", false, []string{"(the active Python's"}},
		{a100 + "libtorch python", false, []string{"it is a CPU build", "torch==2.10.0\n", "(PyTorch's wheel)"}},
		{cu130 + v100 + "CONDA=1", false, []string{"no kernels for this machine's GPU of compute capability 7.0", "libtorch=2.10.0=cuda12*"}},
		{cu130 + `GPU_INFO="8.0, 550.54.15"`, false, []string{"CUDA 13 needs NVIDIA's driver 580 or later, and this machine has 550", "(PyTorch's wheel)"}},
		{a100 + `RUNTIME="not found" libtorch python 13 sm_80`, false, []string{"it lacks libcudart.so.13", "(PyTorch's wheel)"}},
		{`GPU_INFO="6.0, 535.1"`, false, []string{"/whl/cu126", "(PyTorch's wheel)"}},
		{cu130 + v100 + "LIBTORCH=python", false, []string{"LIBTORCH=python will not run on a GPU: it has no kernels"}},
		{"libtorch python; CONDA=1 LIBTORCH_CUDA=1", false, []string{"conda for [12.9]", "libtorch=2.10.0=cuda12*"}},
		{"libtorch third_party/libtorch; LIBTORCH_CUDA=1", true, []string{"it is a CPU build", "remove third_party/libtorch"}},
		{`GPU_INFO="8.0, 470.82"`, true, []string{"driver 525 or later, and this machine has 470", "LIBTORCH_CUDA=0"}},
		{`GPU_INFO='Field "compute_cap" is not a valid field to query.'`, true, []string{"this machine has an older one"}},
		{`GPU_INFO="3.7, 530.1"`, true, []string{"compute capability 3.7", "no CUDA libtorch could be installed"}},
		{"LIBTORCH_CUDA=cu130", true, []string{"LIBTORCH_CUDA cannot be cu130"}},
	} {
		out, err := setUp(t, t.TempDir(), c.before)
		if (err != nil) != c.fails || slices.ContainsFunc(c.want, func(part string) bool { return !strings.Contains(out, part) }) {
			t.Errorf("%s: got %v, want %q in:\n%s", c.before, err, c.want, out)
		}
	}
}

func TestABrokenDownloadOfLibtorchResumes(t *testing.T) {
	for _, tool := range []string{"curl", "unzip"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	for _, name := range []string{"lib/libtorch_cpu.so", "include/torch/headeronly/version.h"} {
		file, err := files.Create("libtorch/" + name)
		testkit.OK(t, err)
		fmt.Fprintln(file, "#define TORCH_VERSION_MAJOR 3")
	}
	testkit.OK(t, files.Close())
	ranges := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ranges <- r.Header.Get("Range"); len(ranges) <= 4 {
			w = &breaking{w}
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive.Bytes()))
	}))
	defer server.Close()

	dir := t.TempDir()
	for _, want := range []string{"could not be installed", "(PyTorch's archive)"} {
		if out, _ := setUp(t, dir, "LIBTORCH_MIRROR="+server.URL); !strings.Contains(out, want) {
			t.Fatalf("want %q in:\n%s", want, out)
		}
	}
	for _, want := range []string{"", "bytes=10-", "bytes=20-", "bytes=30-", "bytes=40-"} {
		if got := <-ranges; got != want {
			t.Errorf("it asked for %q, want %q", got, want)
		}
	}
}

// A breaking answer ends after ten bytes.
type breaking struct{ http.ResponseWriter }

func (b *breaking) Write(p []byte) (int, error) {
	n, _ := b.ResponseWriter.Write(p[:10])
	return n, http.ErrAbortHandler
}
