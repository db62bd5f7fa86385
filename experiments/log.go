package experiments

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
)

// A jobLog is the path of a job's log, which every attempt adds to.
type jobLog string

func logIn(dir string) jobLog { return jobLog(filepath.Join(dir, logFile)) }

// Write adds one line, with the time.
func (l jobLog) Write(line []byte) (int, error) {
	file, err := os.OpenFile(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return 0, err
	}
	_, err = fmt.Fprintf(file, "%s %s", time.Now().Format(time.DateTime), line)
	return len(line), errors.Join(err, file.Close())
}

func (l jobLog) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(l, format+"\n", args...) // a lost line must not stop the work
}

// whereabouts tells which process this is.
func whereabouts() string {
	host, _ := os.Hostname()
	place := fmt.Sprintf("process %d on %s", os.Getpid(), host)
	if array := os.Getenv("SLURM_ARRAY_JOB_ID"); array != "" {
		place += fmt.Sprintf(", Slurm task %s_%s", array, os.Getenv("SLURM_ARRAY_TASK_ID"))
	}
	return place
}

func markFailed(dir string, cause error) {
	// On a full disk this fails too, and the job just stays undone.
	_ = atomicfile.WriteBytes(filepath.Join(dir, failureFile), []byte(cause.Error()+"\n"))
	logIn(dir).printf("failed: %v", cause)
}

// failure returns the cause of a job's failure, or nil.
func (s store) failure(id string) error {
	cause, err := os.ReadFile(filepath.Join(s.dir(id), failureFile))
	if err != nil {
		return nil //nolint:nilerr // most jobs have not failed
	}
	return errors.New(strings.TrimSpace(string(cause)))
}

func (s store) forgetFailures(jobs []*job) {
	for _, j := range jobs {
		_ = os.Remove(filepath.Join(s.dir(j.ID), failureFile)) // most have none
	}
}
