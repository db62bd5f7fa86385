package main

import (
	"bytes"
	"cmp"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
)

const endless = "--set=training.epochs=1000000"

func TestKillsChangeNoBit(t *testing.T) { survivesKills(t, 3) }

func TestFiftyKillsChangeNoBit(t *testing.T) {
	testkit.Slow(t)
	survivesKills(t, 50)
}

// survivesKills kills the program, alone or with its worker, and begins a new run whenever one has come to its end.
// Each kill follows a random amount of work and a random delay, so they spread over the run however busy the machine is.
func survivesKills(t *testing.T, kills int) {
	t.Helper()
	runUnbroken(t)
	random, f := rand.New(rand.NewPCG(1, 2)), newFolder(t)
	var moments []int
	for len(moments) < kills {
		goal := f.progress() + random.IntN(30)
		l, ended := f.start(), make(chan error, 1)
		go func() { ended <- l.Wait() }()
		f.await("progress", func() bool { return len(ended) > 0 || f.progress() >= goal || len(f.jobs(run.Done)) == 13 })
		if time.Sleep(time.Duration(math.Pow(random.Float64(), 4) * float64(unbroken.took) / 2)); len(ended) == 0 {
			_ = syscall.Kill(l.Process.Pid*(1-len(moments)%2*2), syscall.SIGKILL) // it may have just ended
		}
		if err := <-ended; l.ProcessState.Exited() && err != nil {
			t.Fatalf("%v after kills at %v:\n%s", err, moments, &l.output)
		} else if err != nil {
			moments = append(moments, f.progress())
		}
		if len(f.jobs(run.Done)) == 13 || len(moments) == kills {
			f.start().ends(0)
			f.equalsUnbroken()
			f = newFolder(t)
		}
	}
	t.Logf("killed at %v of 115", moments)
}

// progress counts one for each epoch that is saved, and four for each job that is done.
func (f *folder) progress() (count int) {
	jobs := os.DirFS(filepath.Join(f.dir, "jobs"))
	stored, _ := fs.Glob(jobs, "*/result.json")
	histories, _ := fs.Glob(jobs, "*/history.json")
	for _, path := range histories {
		history, _ := fs.ReadFile(jobs, path)
		count += bytes.Count(history, []byte(`"loss"`))
	}
	return count + 4*len(stored)
}

func TestSignalsStopTheRun(t *testing.T) {
	f := newFolder(t, endless)
	for _, stop := range []func(pid int) error{
		func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) }, // Ctrl-C reaches the whole group
		func(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) },
	} {
		l := f.start()
		job, _ := f.awaitTraining()
		testkit.OK(t, stop(l.Process.Pid))
		l.ends(interrupted, "interrupted")
		if left := append(f.jobs(run.Running), f.jobs(run.Failed)...); len(left) > 0 {
			t.Fatalf("left behind: %v", left)
		}
		_, err := os.Stat(filepath.Join(job.Dir, "state.safetensors"))
		testkit.OK(t, err)
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	f := newFolder(t)
	testkit.OK(t, os.Mkdir(f.dir, 0o777))
	if err := syscall.Mount("tmpfs", f.dir, "tmpfs", 0, "size=300k"); err != nil {
		t.Logf("limiting the size of files, as no small disk can be mounted: %v", err)
		f.limit = "ulimit -f 160"
		f.start().ends(failed, "file too large")
		f.limit = ":"
	} else {
		defer func() { testkit.OK(t, syscall.Unmount(f.dir, syscall.MNT_DETACH)) }()
		f.start().ends(failed, "no space left on device")
		testkit.OK(t, syscall.Mount("tmpfs", f.dir, "tmpfs", syscall.MS_REMOUNT, "size=64m"))
	}
	f.start().ends(0)
	f.equalsUnbroken()
}

func TestFailedJobsLeaveTheOthersAlone(t *testing.T) {
	f := newFolder(t, "--set=beta=inf", "--set=early_stop=false", "--set=training.epochs=2", `--set=substitutes=[
		{name: wild, arch: mlp, hidden: 8, training: {optimizer: sgd, lr: 1e30}},
		{name: huge, arch: alexnet, channels: [100000, 1], lrn: false, training: {batch_size: 48}},
		{name: sound, arch: mlp, hidden: 8}]`)
	f.limit = "ulimit -v 12000000" // 12 GB, and one batch of the huge network takes 15
	for attempt := 1; attempt <= 2; attempt++ {
		f.start().ends(failed, "2 of ", "jobs failed, and 6 wait on them")
		lost := f.jobs(run.Failed)
		if len(lost) != 2 || !strings.Contains(lost[0].Cause, "diverged") || !strings.Contains(lost[1].Cause, "memory") {
			t.Fatalf("failed: %v", lost)
		}
		if done, starts := len(f.jobs(run.Done)), len(f.starts(lost[0])); done != 6 || starts != attempt {
			t.Fatalf("run %d: %d jobs are done, and a failed one was tried %d times", attempt, done, starts)
		}
	}
	text, err := exec.Command("advgap", "status", f.dir).Output()
	testkit.OK(t, err)
	lost := f.jobs(run.Failed)[0]
	for _, part := range []string{lost.Label, lost.Cause, lost.Log, "14 jobs: 6 done, 6 waiting, 0 running, 2 failed\n"} {
		if !strings.Contains(string(text), part) {
			t.Errorf("status lacks %q:\n%s", part, text)
		}
	}
}

func TestAWorkerKilledForItsMemoryFailsOneJob(t *testing.T) {
	f := newFolder(t, endless, "--set=beta=inf", "--set=early_stop=false",
		"--set=substitutes=[{arch: mlp, hidden: 8}, {name: short, arch: mlp, hidden: 8, training: {epochs: 1}}]")
	l := f.start()
	job, worker := f.awaitTraining()
	testkit.OK(t, syscall.Kill(worker, syscall.SIGKILL)) // as the kernel does
	l.ends(failed, "1 of 10 jobs failed, and 3 wait on them")
	if lost := f.jobs(run.Failed); len(lost) != 1 || lost[0].ID != job.ID || !strings.Contains(lost[0].Cause, "out of memory") {
		t.Fatalf("failed: %v", lost)
	}
}

func TestWorkersAndProcessesShareAFolder(t *testing.T) {
	f := newFolder(t)
	one, two := f.start("--device=cpu,cpu"), f.start()
	one.ends(0)
	two.ends(0)
	f.equalsUnbroken()

	// A copy opens, and has nothing left to do but to tidy up after a kill at a job's very end.
	moved := newFolder(t)
	testkit.OK(t, os.CopyFS(moved.dir, os.DirFS(f.dir)))
	testkit.OK(t, os.RemoveAll(f.dir))
	text, err := exec.Command("advgap", "status", moved.dir, "--json").Output()
	testkit.OK(t, err)
	status := printed[struct {
		Done int
		Jobs []run.JobStatus
	}](t, text)
	if status.Done != 13 {
		t.Fatalf("the copy's status is %s", text)
	}
	testkit.OK(t, os.WriteFile(filepath.Join(status.Jobs[0].Dir, "state.safetensors"), nil, 0o666))
	moved.start().ends(0)
	moved.equalsUnbroken()

	moved.start("--set=target_training.epochs=1", "--set=slurm.time=1:00:00").ends(0, "[5/5]")
	for _, job := range status.Jobs {
		if starts := moved.starts(job); len(starts) != 1 {
			t.Errorf("%s was done by processes %v", job.Label, starts)
		}
	}
}

func TestATaskWithoutItsDeviceFailsWithTheCause(t *testing.T) {
	f := newFolder(t)
	study, err := experiments.LoadStudy(f.flags[0])
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, f.dir, "")
	testkit.OK(t, err)
	testkit.OK(t, planned.Prepare(t.Context()))
	err = exec.Command("advgap", "task", "--device=cuda:99", f.dir, planned.Status()[0].ID).Run()
	if lost := f.jobs(run.Failed); err == nil || len(lost) != 1 || !strings.Contains(lost[0].Cause, "device cuda:99") {
		t.Fatalf("got %v, and failed jobs %v", err, lost)
	}
}

func TestAWorkerWithoutItsDeviceRetires(t *testing.T) {
	f := newFolder(t)
	study, err := experiments.LoadStudy(f.flags[0], "training.epochs=1")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, f.dir, "")
	testkit.OK(t, err)
	testkit.OK(t, planned.Prepare(t.Context()))
	broken, sound := []string{"advgap", "worker", "--device=cuda:99"}, []string{"advgap", "worker", "--device=cpu"}

	err = planned.Dispatch(t.Context(), [][]string{broken, broken})
	if lost := f.jobs(run.Failed); err == nil || !strings.Contains(err.Error(), "device cuda:99") || len(lost) != 1 {
		t.Fatalf("with no sound worker, got %v and the failed jobs %v", err, lost)
	}
	testkit.OK(t, planned.Prepare(t.Context()))
	// The sound worker finds nothing to take at first, and must stay for the job that comes back.
	late := []string{"sh", "-c", "sleep 0.3; exec " + strings.Join(broken, " ")}
	testkit.OK(t, planned.Dispatch(t.Context(), [][]string{late, late, sound}, planned.Status()[0].ID))
	testkit.OK(t, planned.Dispatch(t.Context(), [][]string{broken, sound}))
	if done := f.jobs(run.Done); len(done) != 13 {
		t.Errorf("%d jobs of 13 are done", len(done))
	}
}

func TestAWorkerThatKeepsFailingRetires(t *testing.T) {
	f := newFolder(t)
	study, err := experiments.LoadStudy(f.flags[0], "training.epochs=1", "seeds=[0, 1, 2, 3]")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, f.dir, "")
	testkit.OK(t, err)
	for _, broken := range [][]string{{"sh", "-c", "exit 9"}, {"echo", `{"Failure": "` + fault.ErrNoMemory.Error() + `"}`}} {
		testkit.OK(t, planned.Prepare(t.Context()))
		err = planned.Dispatch(t.Context(), [][]string{broken, {"advgap", "worker", "--device=cpu"}})
		if err == nil || !strings.HasPrefix(err.Error(), "3 of ") {
			t.Errorf("%s should fail three jobs, but got %v", broken, err)
		}
		testkit.OK(t, os.RemoveAll(filepath.Join(f.dir, "jobs")))
	}
}

func TestAFolderHoldsOneStudyAtATime(t *testing.T) {
	f := newFolder(t)
	f.start("--set", "training.epochs=1").ends(0)
	long := f.start("--set", "training.epochs=100000")
	f.awaitTraining()
	f.start("--set", "training.epochs=2").ends(badInput, "another study, or this one with other settings, is running")
	testkit.OK(t, long.Process.Signal(syscall.SIGTERM))
	long.ends(interrupted)
	if left, _ := fs.Glob(os.DirFS(f.dir), "re*.*"); left != nil {
		t.Errorf("the first study's %q stand beside the second's settings", left)
	}
}

func TestAUsersOwnFilesAreNotReplaced(t *testing.T) {
	for _, name := range []string{"results.csv", "tables/transfer.tex"} {
		f := newFolder(t)
		path := filepath.Join(f.dir, name)
		testkit.OK(t, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("mine"), 0o666)))
		f.start().ends(badInput, name+" was not written by advgap")
		if kept, _ := os.ReadFile(path); string(kept) != "mine" {
			t.Errorf("%s now holds %q", name, kept)
		}
	}
}
