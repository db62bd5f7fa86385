package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
)

// A jobLog is the path of a job's log, which every attempt adds to.
type jobLog string

func logIn(dir string) jobLog { return jobLog(filepath.Join(dir, LogFile)) }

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
	_ = atomicfile.WriteBytes(filepath.Join(dir, FailureFile), []byte(cause.Error()+"\n"))
	logIn(dir).printf("failed: %v", cause)
}

// ending records why an attempt has ended early, and returns the error for the user.
func (l jobLog) ending(ctx context.Context, dir string, err error) error {
	if ctx.Err() != nil {
		l.printf("interrupted")
		return err
	}
	if fault.OutOfMemory(err) {
		l.printf("%v", err)
		err = fault.ErrNoMemory
	}
	markFailed(dir, err)
	return err
}
