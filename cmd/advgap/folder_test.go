package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
)

// smallStudy has 13 jobs. Between them they keep every kind of training state:
// Adam's moments, power-iteration vectors, a best epoch, and random numbers.
const smallStudy = `name: it's "small"
data: fashion-mnist-sample
images: {train: 48, validation: 16, report: 32}
substitutes: {name: 'a "b" $c''s', arch: mlp, hidden: 8, dropout: 0.1}
training: {epochs: 30, batch_size: 16}
attacks: {name: pgd, steps: 1, norm: l2, eps: 10%, random_start: true}
beta: [inf, 1]
early_stop: true
targets: {arch: mlp, hidden: 8}
target_training: {epochs: 3, schedule: cosine} # Such a run cannot be lengthened, so it keeps no state.
`

// A folder is a run of smallStudy, made by the real program.
type folder struct {
	*testing.T
	program string // "" means advgap
	dir     string
	flags   []string
	limit   string // a shell command that restricts the program
}

func newFolder(t *testing.T, flags ...string) *folder {
	t.Helper()
	root := t.TempDir()
	study := filepath.Join(root, "study.yaml")
	testkit.OK(t, os.WriteFile(study, []byte(smallStudy), 0o666))
	return &folder{T: t, dir: filepath.Join(root, `it's a "run" %j $HOME [1]`), flags: append(flags, study), limit: ":"}
}

// A launch is the program under way, in a process group of its own as under a shell.
type launch struct {
	*exec.Cmd
	t      *testing.T
	output bytes.Buffer
}

func (f *folder) start(flags ...string) *launch {
	f.Helper()
	args := slices.Concat([]string{"-c", f.limit + `; exec "$0" "$@"`, cmp.Or(f.program, "advgap"), "run", "--out", f.dir}, f.flags, flags)
	l := &launch{Cmd: exec.CommandContext(f.Context(), "sh", args...), t: f.T}
	l.Env = append(os.Environ(), "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1", "CUDA_VISIBLE_DEVICES=")
	l.Stdout, l.Stderr, l.SysProcAttr = &l.output, &l.output, &syscall.SysProcAttr{Setpgid: true}
	testkit.OK(f, l.Start())
	return l
}

// ends waits for the program and its workers, and checks its exit status and what it said.
func (l *launch) ends(status int, parts ...string) {
	l.t.Helper()
	err := l.Wait()
	if l.ProcessState.ExitCode() != status || slices.ContainsFunc(parts, func(p string) bool { return !strings.Contains(l.output.String(), p) }) {
		l.t.Fatalf("got %v, want exit status %d and %q in:\n%s", err, status, parts, &l.output)
	}
}

func (f *folder) jobs(state run.State) []run.JobStatus {
	planned, err := run.Open(f.dir)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(planned.Status(), func(j run.JobStatus) bool { return j.State != state })
}

func (f *folder) await(what string, ready func() bool) {
	f.Helper()
	for deadline := time.Now().Add(5 * time.Minute); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitTraining returns a substitute's job, once it has saved an epoch, and the process that does it.
func (f *folder) awaitTraining() (job run.JobStatus, pid int) {
	f.Helper()
	f.await("a substitute's first epoch", func() bool {
		return slices.ContainsFunc(f.jobs(run.Running), func(j run.JobStatus) bool {
			_, err := os.Stat(filepath.Join(j.Dir, "state.safetensors"))
			job = j
			return err == nil && !strings.Contains(j.Label, "target")
		})
	})
	starts := f.starts(job)
	return job, starts[len(starts)-1]
}

// starts lists the processes that have taken up a job.
func (f *folder) starts(job run.JobStatus) (pids []int) {
	f.Helper()
	log, err := os.ReadFile(job.Log)
	testkit.OK(f, err)
	for _, match := range regexp.MustCompile(`started on cpu by process (\d+)`).FindAllSubmatch(log, -1) {
		pid, _ := strconv.Atoi(string(match[1]))
		pids = append(pids, pid)
	}
	return pids
}

// contents digests results.csv and every file of every job, but for logs and timings.
func (f *folder) contents() map[string]string {
	f.Helper()
	timing, digests := regexp.MustCompile(`"(seconds|modified)":[^,}]*`), map[string]string{}
	testkit.OK(f, fs.WalkDir(os.DirFS(f.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		compared := path == "results.csv" || strings.HasPrefix(path, "jobs/") && !strings.HasPrefix(path, "jobs/slurm/")
		if err != nil || entry.IsDir() || !compared || entry.Name() == "log.txt" {
			return err
		}
		content, err := os.ReadFile(filepath.Join(f.dir, path))
		switch {
		case filepath.Ext(path) == ".json":
			content = timing.ReplaceAll(content, nil)
		case filepath.Ext(path) == ".advgap": // TensorBoard's events are history.json with the time of day.
			content = fmt.Append(nil, len(content))
		case filepath.Base(path) == "state.safetensors": // It is kept for more epochs, and its record is timed too.
			tensors, metadata, err := tensorfile.Parse(content)
			testkit.OK(f.T, err)
			content = fmt.Append(timing.ReplaceAll([]byte(metadata["record"]), nil), tensors)
		}
		digests[path] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return digests
}

// unbroken is what one worker makes of smallStudy when it is left alone.
var unbroken struct {
	contents map[string]string
	took     time.Duration
}

func runUnbroken(t *testing.T) {
	t.Helper()
	if unbroken.contents == nil {
		f, began := newFolder(t), time.Now()
		f.start().ends(0)
		unbroken.took, unbroken.contents = time.Since(began), f.contents()
	}
}

// equalsUnbroken also finds failures and half-written files that were left behind.
func (f *folder) equalsUnbroken() {
	f.Helper()
	runUnbroken(f.T)
	got := f.contents()
	for _, path := range slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(unbroken.contents)) {
		if got[path] != unbroken.contents[path] {
			f.Fatalf("%s has digest %q, and %q after an unbroken run", path, got[path], unbroken.contents[path])
		}
	}
}

// printed decodes what the program printed under --json.
func printed[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	testkit.OK(t, json.Unmarshal(text, &value))
	return value
}
