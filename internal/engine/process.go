package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

// A Request carries the whole job to a worker, since another run may replace the folder's plan at any time.
type Request struct {
	Job     *Job
	Store   Store
	Outside map[string]string // the paths of the files outside the store, by the keys that jobs know them by
}

type reply struct {
	Busy     bool
	Failure  string
	BadInput bool // whether the failure is a user's mistake
	Unusable bool // whether the failure is the worker's own, and not the job's
}

const mostStarved = 3

// retired is the error of a worker that can do no job.
type retired struct{ error }

func (r retired) Unwrap() error { return r.error }

// Dispatch does the jobs in worker processes, one for each command line; each must call [Serve].
// If the system kills a worker, its job is marked failed, and a new worker goes on with the others.
// A worker that cannot start retires, and leaves its job to the rest. If it is the last, that job fails with the cause.
func (q *Queue) Dispatch(ctx context.Context, workers [][]string, outside map[string]string) error {
	var messages io.Writer = os.Stderr
	if len(workers) > 1 {
		messages = struct{ io.Writer }{os.Stderr} // It goes through a pipe, as several cannot draw bars on one terminal.
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q.workers = max(len(workers), 1)
	var all sync.WaitGroup
	var working atomic.Int64
	working.Store(int64(len(workers)))
	leave := func() bool {
		others := working.Add(-1) > 0
		if !others {
			working.Add(1)
		}
		return others
	}
	for _, command := range workers {
		all.Go(func() {
			p := process{command: command, messages: messages, leave: leave}
			defer p.stop() //nolint:errcheck // It has answered for every job.
			if q.work(ctx, func(j *Job) error { return p.do(ctx, Request{j, q.store, outside}) }) != nil {
				cancel()
			}
		})
	}
	all.Wait()
	return cmp.Or(ctx.Err(), q.outcome())
}

// A process is a worker in a child process, which starts when it is first needed.
type process struct {
	command  []string
	messages io.Writer
	leave    func() bool // counts it as retired, unless it is the last
	starved  int         // the jobs in a row for which it crashed or had no memory

	child    *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
}

func (p *process) start(ctx context.Context) error {
	child := exec.CommandContext(ctx, p.command[0], p.command[1:]...)
	requests, err := child.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	child.Stderr, child.SysProcAttr = p.messages, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	child.Cancel, child.WaitDelay = requests.Close, 2*time.Second // a kill loses no more than a clean stop does
	if err := child.Start(); err != nil {
		return err
	}
	p.child, p.requests, p.replies = child, requests, json.NewDecoder(replies)
	return nil
}

func (p *process) stop() error {
	child := p.child
	if child == nil {
		return nil
	}
	p.child = nil
	_ = p.requests.Close() // an interruption has closed it already
	return child.Wait()
}

func (p *process) do(ctx context.Context, asked Request) error {
	if p.child == nil {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	var answer reply
	_ = json.NewEncoder(p.requests).Encode(asked) // a worker that has ended may still have said why
	err := p.replies.Decode(&answer)
	starved := err != nil || strings.Contains(answer.Failure, fault.ErrNoMemory.Error())
	switch {
	case err != nil:
		err = p.lost(ctx)
	case answer.Busy:
		return ErrBusy
	case answer.Failure == "":
		p.starved = 0
		return nil
	case answer.Unusable && p.leave():
		progress.Printf(ctx, "warning: a worker retires, and the others take its jobs: %s", answer.Failure)
		return retired{ErrBusy}
	case answer.Unusable:
		err = retired{errors.New(answer.Failure)}
	default:
		_ = p.stop()
		if err = errors.New(answer.Failure); answer.BadInput {
			err = fault.Newf("%w", err)
		}
	}
	if !errors.Is(err, context.Canceled) && asked.Store.Failure(asked.Job.ID) == nil {
		markFailed(asked.Store.Dir(asked.Job.ID), err)
	}
	if starved && !answer.Unusable && !errors.Is(err, context.Canceled) { // A nearly full GPU passes its trial, and then fails every job.
		if p.starved++; p.starved >= mostStarved && p.leave() {
			progress.Printf(ctx, "warning: a worker retires, as it crashed or ran out of memory in %d jobs in a row", p.starved)
			return retired{err}
		}
	}
	return err
}

// lost tells why the process ended in the middle of a job.
func (p *process) lost(ctx context.Context) error {
	child := p.child
	err := p.stop()
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	switch signal := status.Signal(); {
	case ctx.Err() != nil, err == nil, signal == syscall.SIGINT, signal == syscall.SIGTERM:
		return context.Canceled // a signal to the whole group may reach the worker first
	case signal == syscall.SIGKILL:
		return errors.New("its process was killed, most likely for running out of memory; give it more, or lower batch_size")
	}
	return fmt.Errorf("its process crashed (%w), perhaps for running out of memory; the run's output has its last words", err)
}
