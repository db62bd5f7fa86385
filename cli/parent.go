package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// lifelineVariable is set by a parent, such as the Python package, that holds a pipe to the standard input.
const lifelineVariable = "ADVGAP_LIFELINE"

// grace is how long the program has to stop of itself, once its parent has gone.
const grace = 3 * time.Second

// endWithParent ends the program when that pipe closes or has a byte, which SIGKILL to the parent also brings about.
// PDEATHSIG would not do: it follows a thread of the parent, and does not reach through a wrapper script.
func endWithParent() {
	if os.Getenv(lifelineVariable) == "" {
		return
	}
	_ = os.Unsetenv(lifelineVariable)                       // Workers and Slurm's jobs have another input.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A message that nobody reads must not cut the stop short.
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(grace)
		os.Exit(interrupted)
	}()
}
