package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/slurm"
	"github.com/advgap/advgap/internal/testkit"
)

// onCluster returns a run for the Slurm of .ci/slurm.sh, whose arrays hold four tasks.
func onCluster(t *testing.T, flags ...string) *folder {
	t.Helper()
	config := os.Getenv("ADVGAP_TEST_SLURM")
	if config == "" {
		t.Skip(`needs ADVGAP_TEST_SLURM, which is unset; as root, eval "$(.ci/slurm.sh start)" sets it`)
	}
	t.Setenv("SLURM_CONF", config)
	f := newFolder(t, append(flags, "--executor=slurm", "--set=slurm.gpus=0", "--json")...)
	t.Cleanup(func() {
		f.slurm("scancel", "--me")
		f.awaitEmptyQueue()
		f.setPartition("UP")
	})
	return f
}

func (f *folder) slurm(name string, args ...string) []string {
	f.Helper()
	out, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		f.Fatalf("%s %q: %v: %s", name, args, err, out)
	}
	return strings.Fields(string(out))
}

// setPartition lets the jobs of the partition called other start, or keeps them waiting.
func (f *folder) setPartition(state string) {
	f.slurm("scontrol", "update", "PartitionName=other", "State="+state)
}

// queue returns one word in squeue's format for each task.
func (f *folder) queue(format string) []string {
	return f.slurm("squeue", "--noheader", "--array", "--sort=i", "--format="+format)
}

func (f *folder) awaitEmptyQueue() {
	f.Helper()
	f.await("an empty queue", func() bool {
		time.Sleep(300 * time.Millisecond)
		return len(f.queue("%i")) == 0
	})
}

func (f *folder) submit(submitted, queued int, flags ...string) slurm.Submission {
	f.Helper()
	l := f.start(flags...)
	l.ends(0)
	got := printed[slurm.Submission](f.T, l.output.Bytes())
	if got.Submitted != submitted || got.Queued != queued {
		f.Fatalf("got %+v, want %d jobs submitted and %d queued already", got, submitted, queued)
	}
	return got
}

func TestSlurmQueuesEachJobOnce(t *testing.T) {
	f := onCluster(t, "--set=slurm={partition: other, time: 1:00:00, memory: 1gb, cpus: 2, max_running: 2, options: --comment=mine}")
	f.setPartition("DOWN")
	one, two := f.start(), f.start()
	one.ends(0)
	two.ends(0)
	want := slices.Repeat([]string{"other,1:00:00,1G,2,mine"}, 13+1)
	if got := f.queue("%P,%l,%m,%c,%k"); !slices.Equal(got, want) {
		t.Fatalf("the queue holds %v, want %v", got, want)
	}
	before := f.queue("%i")
	if f.submit(0, 13); !slices.Equal(f.queue("%i"), before) {
		t.Fatalf("submitting again changed the queue from %v to %v", before, f.queue("%i"))
	}

	// The cap holds for the run as a whole, as each array waits for the one before.
	again := f.submit(13, 0, "--set=slurm.time=2:00:00")
	for i, array := range again.Arrays {
		fields := f.slurm("scontrol", "show", "job", array)
		chained := i == 0 || strings.Contains(strings.Join(fields, " "), "afterany:"+again.Arrays[i-1]+"_*(unfulfilled)")
		if !chained || !slices.Contains(fields, "ArrayTaskThrottle=2") || !slices.Contains(fields, "TimeLimit=02:00:00") {
			t.Errorf("array %d is %v", i, fields)
		}
	}
	if got := f.queue("%i"); len(again.Arrays) != 4 || len(got) != 13+1 {
		t.Fatalf("after a change of settings the queue holds %v", got)
	}

	// A run that shares the store waits for the jobs in common. A copy of the folder has its own.
	sharing := onCluster(t, "--set=slurm.partition=other", "--set=beta=[inf, 2]", "--jobs="+filepath.Join(f.dir, "jobs"))
	first := sharing.submit(4, 9).Arrays
	if last := strings.Join(f.slurm("scontrol", "show", "job", first[len(first)-1]), " "); !strings.Contains(last, "afterany:"+again.Arrays[0]+"_0(") {
		t.Errorf("the score does not wait for the other run's target: %s", last)
	}
	copied := onCluster(t, "--set=slurm.partition=other")
	testkit.OK(t, os.CopyFS(copied.dir, os.DirFS(f.dir)))
	copied.submit(13, 0)

	onCluster(t, "--set=slurm.partition=nowhere").start().ends(badInput, "invalid partition specified: nowhere")
	onCluster(t, "--set=slurm.options=--gres=gpu:9").start().ends(badInput, "gres")
}

func TestSlurmSurvivesRequeueingAndFailure(t *testing.T) {
	f := onCluster(t, "--set=slurm.max_running=1")
	f.submit(13, 0)

	requeued, worker := f.awaitTraining()
	testkit.OK(t, syscall.Kill(worker, syscall.SIGSTOP)) // Slurm wakes it to end it
	task := f.slurm("squeue", "--noheader", "--array", "--states=RUNNING", "--format=%i")[0]
	f.slurm("scontrol", "requeue", task)
	f.await("the requeued job to stop", func() bool {
		return !slices.ContainsFunc(f.jobs(run.Running), func(j run.JobStatus) bool { return j.ID == requeued.ID })
	})
	if lost := f.jobs(run.Failed); len(lost) > 0 {
		t.Fatalf("requeueing failed %v", lost)
	}

	killed, worker := f.awaitTraining()
	testkit.OK(t, syscall.Kill(worker, syscall.SIGKILL))
	f.awaitEmptyQueue()
	lost, waiting := f.jobs(run.Failed), f.jobs(run.Waiting)
	if len(lost) != 1 || lost[0].ID != killed.ID || len(waiting) > 6 {
		t.Fatalf("failed: %v; waiting: %v", lost, waiting)
	}
	testkit.OK(t, os.Remove(filepath.Join(f.dir, "report.html"))) // which is written even so

	f.submit(1+len(waiting), 0)
	f.awaitEmptyQueue()
	f.equalsUnbroken()
	_, err := os.Stat(filepath.Join(f.dir, "report.html"))
	testkit.OK(t, err)
}

func TestSlurmTakesABackslashInAPath(t *testing.T) {
	f := onCluster(t, "--set=beta=inf", "--set=early_stop=false", "--set=training.epochs=1")
	testkit.Slow(t)
	f.dir += `\n`
	f.submit(6, 0)
	f.awaitEmptyQueue()
	if done := f.jobs(run.Done); len(done) != 6 {
		t.Fatalf("done: %v", done)
	}
}
