package cli

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/internal/fault"
)

// outOfMemory matches the messages with which Go's runtime and the native libraries end a process for lack of memory.
var outOfMemory = regexp.MustCompile(`(?i)^(fatal error|runtime|runtime/cgo|libgomp|OMP|terminate called)\b.*(memory|bad_alloc|pthread_create|thread creation|create thread|resource temporarily|new OS thread)`)

const watchedVariable = "ADVGAP_WATCHED"

// needsWatching reports whether a limit such as ulimit -v can make an allocation fail. Go cannot recover from that.
func needsWatching() bool {
	if _, watched := os.LookupEnv(watchedVariable); watched {
		_ = os.Unsetenv(watchedVariable) // A worker has a watcher of its own.
		return false
	}
	return slices.ContainsFunc([]int{unix.RLIMIT_AS, unix.RLIMIT_DATA}, func(resource int) bool {
		var limit unix.Rlimit
		return unix.Getrlimit(resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY
	})
}

// watch runs the program again as a child, and returns its status. In place of the dump of one that ran out of memory, it returns fault.ErrNoMemory.
func watch() (status int, err error) {
	runtime.LockOSThread() // The child dies with the thread that started it.
	program, err := os.Executable()
	if err != nil {
		return failed, err
	}
	child := exec.Command(program, os.Args[1:]...)
	child.Stdin, child.Stdout, child.Env = os.Stdin, os.Stdout, append(os.Environ(), watchedVariable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	messages, err := child.StderrPipe()
	if err != nil {
		return failed, err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if err := child.Start(); err != nil {
		return failed, err
	}
	go func() {
		for s := range signals {
			_ = child.Process.Signal(s) // It may have ended.
		}
	}()
	exhausted := relay(os.Stderr, messages)
	_ = child.Wait() // Its state tells all.
	switch state, _ := child.ProcessState.Sys().(syscall.WaitStatus); {
	case exhausted:
		return failed, fault.ErrNoMemory
	case state.Signaled():
		return 128 + int(state.Signal()), nil
	default:
		return state.ExitStatus(), nil
	}
}

// relay copies lines until one says that memory ran out, and reports whether one did.
func relay(out io.Writer, in io.Reader) (exhausted bool) {
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadString('\n')
		if exhausted = exhausted || outOfMemory.MatchString(line); !exhausted {
			_, _ = io.WriteString(out, line)
		}
		if err != nil {
			return exhausted
		}
	}
}
