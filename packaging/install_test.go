package packaging_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/advgap/advgap/internal/testkit"
)

const (
	readme = "../README.md"
	guide  = "../docs/getting-started.md"
)

// TestInstall follows the manual's own lines as a stranger would, against $LIBTORCH.
func TestInstall(t *testing.T) {
	testkit.Claim(t)
	s := newStranger(t)
	commit := s.run(t, "cd clone; git rev-parse --short=12 HEAD")
	firstRun := func(t *testing.T, before string) {
		out := s.run(t, before, `cd "$(mktemp -dp ~)"`, block(t, guide, "advgap doctor"), "test -s runs/demo/report.html")
		if version, _, _ := strings.Cut(out, "\n"); !strings.HasSuffix(version, "-"+commit) {
			t.Errorf("%q does not name the commit, %s", version, commit)
		}
		t.Log(out)
	}

	t.Run("package", func(t *testing.T) {
		s.run(t, "cd clone", block(t, guide, "./build.sh dist"), "mv ~/clone ~/away")
		defer s.run(t, "mv away clone")
		const installed = "unset LIBTORCH; PATH=~/.local/bin:$PATH"
		firstRun(t, installed)
		s.run(t, "cd .local/share/advgap; ls LICENSE data/sample/LICENSE docs/studies.md examples/*.yaml licences/gonum.org/v1/gonum/LICENSE")
		if unlicensed := s.run(t, "find .local/share/advgap/licences -empty"); unlicensed != "" {
			t.Errorf("no licence was found for %s", unlicensed)
		}
		if !testkit.Full() {
			return
		}
		s.run(t, installed, "PATH=~/slurm:$PATH", "advgap run demo --executor slurm --out cluster",
			"test -s cluster/report.html", `grep -qF "exec '$(realpath .local/bin/advgap)' task" submitted`)
		if status := s.run(t, installed, "advgap status cluster"); !strings.Contains(status, " done, 0 waiting, 0 running, 0 failed") {
			t.Errorf("Slurm's scripts left jobs undone: %s", status)
		}
	})
	t.Run("go install", func(t *testing.T) {
		s.run(t, "cd clone", block(t, readme, "go install"))
		firstRun(t, "unset LIBTORCH; PATH=~/go/bin:$PATH")
	})
	t.Run("library", func(t *testing.T) {
		flags, _, _ := strings.Cut(block(t, readme, "go install"), "GOPRIVATE=")
		out := s.run(t, "cd clone", flags, "mkdir ~/mine; cd ~/mine", "cat >main.go <<'END'", block(t, guide, "package main"), "END",
			block(t, guide, "go mod init"))
		if want := "[0.50 0.60]"; out != want {
			t.Errorf("the example printed %q, want %q", out, want)
		}
	})
}

// block returns the first code block of a page that holds some text.
func block(t *testing.T, page, text string) string {
	t.Helper()
	content, err := os.ReadFile(page)
	testkit.OK(t, err)
	for _, match := range regexp.MustCompile("(?ms)^```\\w*\n(.*?)^```").FindAllStringSubmatch(string(content), -1) {
		if strings.Contains(match[1], text) {
			return match[1]
		}
	}
	t.Fatalf("%s has no code block with %q", page, text)
	return ""
}

// A stranger is not root, and has a new home with a clone in it. The only network
// is a proxy of Go modules, which serves this machine's cache.
type stranger struct {
	home string
	env  []string
	user *syscall.Credential
}

func newStranger(t *testing.T) *stranger {
	if os.Getenv("LIBTORCH") == "" {
		t.Fatal("LIBTORCH is unset; ./build.sh test-full and .ci/claims.sh set it")
	}
	home, err := os.MkdirTemp("", "a new home ") // t.TempDir is closed to other users
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, os.RemoveAll(home)) })
	testkit.OK(t, os.CopyFS(filepath.Join(home, "clone"), workingTree(t)))
	testkit.OK(t, os.CopyFS(filepath.Join(home, "slurm"), os.DirFS("testdata/slurm")))

	output(t, "go", "mod", "download")
	modules := httptest.NewServer(http.FileServer(http.Dir(output(t, "go", "env", "GOMODCACHE") + "/cache/download")))
	t.Cleanup(modules.Close)
	internet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("a command tried to reach %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(internet.Close)

	s := &stranger{home: home, env: []string{
		"HOME=" + home, "GOCACHE=" + output(t, "go", "env", "GOCACHE"), "GOFLAGS=-trimpath -modcacherw",
		"GOPROXY=" + modules.URL, "GOSUMDB=off", "GOTOOLCHAIN=local", "GIT_ALLOW_PROTOCOL=file",
		"http_proxy=" + internet.URL, "https_proxy=" + internet.URL,
	}}
	for _, name := range []string{"PATH", "LIBTORCH", "CC", "CXX", "CUDA_HOME", "OMP_NUM_THREADS"} {
		if value, ok := os.LookupEnv(name); ok {
			s.env = append(s.env, name+"="+value)
		}
	}
	if os.Geteuid() == 0 && testkit.Full() { // The smaller form stays root, to share what Go has compiled.
		const nobody = 65534
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		testkit.OK(t, filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }))
	}
	s.run(t, `[ -r "$LIBTORCH/lib" ] || { echo "$(id -un) cannot read $LIBTORCH; set LIBTORCH to a copy that all may read" >&2; false; }`,
		"cd clone; git init -q; git add -f .; git -c user.name=stranger -c user.email=stranger@example.com commit -qm Everything")
	return s
}

// workingTree holds the checkout's files as they are now, less the ignored ones.
func workingTree(t *testing.T) fstest.MapFS {
	tree := fstest.MapFS{}
	for name := range strings.FieldsFuncSeq(output(t, "git", "-C", "..", "ls-files", "-zco", "--exclude-standard"), func(r rune) bool { return r == 0 }) {
		info, err := os.Stat("../" + name)
		if os.IsNotExist(err) {
			continue
		}
		content, err := os.ReadFile("../" + name)
		testkit.OK(t, err)
		tree[name] = &fstest.MapFile{Data: content, Mode: info.Mode()}
	}
	return tree
}

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.Command(name, args...).Output()
	testkit.OK(t, err)
	return strings.TrimSpace(string(out))
}

// prelude shares Go's build cache where the stranger may write to it, and shrinks the demo.
const prelude = `[ -w "$GOCACHE" ] || unset GOCACHE
advgap() {
  [ "$1" != run ] || set -- "$@" --set=images.{train=40,validation=20,report=20} --set={,target_}training.epochs=1
  command advgap "$@"
}
`

// compiledOnce is for the smaller form. Go would compile the C++ again for a module that it has fetched, which takes
// minutes. So the module is fetched and its build is planned, but what runs is built from the clone.
const compiledOnce = `go() {
  case $1 in
  install) command go install -n "${@:2}" 2>~/plan || { tail ~/plan >&2; return 1; }; set -- install ./cmd/advgap ;;
  run) command go list -deps . >/dev/null; command go work init . ~/clone ;;
  esac
  command go "$@"
}
`

// run runs lines of bash in the stranger's home, and returns what they printed.
func (s *stranger) run(t *testing.T, lines ...string) string {
	t.Helper()
	var messages strings.Builder
	shell := exec.Command("bash", "-euo", "pipefail", "-c", prelude+testkit.Sized(compiledOnce, "")+strings.Join(lines, "\n"))
	shell.Dir, shell.Env, shell.Stderr, shell.SysProcAttr = s.home, s.env, &messages, &syscall.SysProcAttr{Credential: s.user}
	out, err := shell.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", strings.Join(lines, "\n"), err, out, &messages)
	}
	return strings.TrimSpace(string(out))
}
