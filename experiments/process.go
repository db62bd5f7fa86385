package experiments

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/advgap/advgap/torch"
)

// A request carries the whole job, since another run may replace the folder's plan at any time.
type request struct {
	Job   *job
	Store store
	Files files
}

type reply struct {
	Busy    bool
	Failure string
}

// Dispatch does the jobs of a prepared run in worker processes, one for each
// command line; each must call [Serve]. If jobs are named, it does only those.
//
// Unlike [Run.Execute], it outlives a job that the system kills for its memory:
// that job is marked failed, and a new worker goes on with the others.
func (r *Run) Dispatch(ctx context.Context, workers [][]string, only ...string) error {
	jobs := r.pending(only...)
	if len(only) > 0 {
		r.store().forgetFailures(jobs)
	}
	var messages io.Writer = os.Stderr
	if len(workers) > 1 {
		messages = struct{ io.Writer }{os.Stderr} // through a pipe, as several cannot draw bars on one terminal
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q := r.queue(jobs)
	var all sync.WaitGroup
	for _, command := range workers {
		all.Go(func() {
			p := process{command: command, messages: messages}
			defer p.stop() //nolint:errcheck // it has answered for every job
			if q.work(ctx, func(j *job) error { return p.do(ctx, request{j, r.store(), r.plan.Files}) }) != nil {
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

func (p *process) do(ctx context.Context, asked request) error {
	if p.child == nil {
		if err := p.start(ctx); err != nil {
			return err
		}
	}
	var answer reply
	_ = json.NewEncoder(p.requests).Encode(asked) // a worker that has ended may still have said why
	err := p.replies.Decode(&answer)
	switch {
	case err != nil:
		err = p.lost(ctx)
	case answer.Busy:
		return errBusy
	case answer.Failure == "":
		return nil
	default:
		_ = p.stop()
		err = errors.New(answer.Failure)
	}
	if !errors.Is(err, context.Canceled) && asked.Store.failure(asked.Job.ID) == nil {
		markFailed(asked.Store.dir(asked.Job.ID), err)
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

// Serve is the worker's side of [Run.Dispatch]. It does the jobs that it is
// sent until its input or ctx ends, or one fails: a failure can leave a GPU unusable
// to the process. The cause goes to out, and is not returned.
func Serve(ctx context.Context, device string, options torch.GPUOptions, in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests := make(chan request, 1)
	go func() {
		defer cancel()
		for decoder := json.NewDecoder(in); ; {
			var asked request
			if decoder.Decode(&asked) != nil {
				return
			}
			requests <- asked
		}
	}()
	replies := json.NewEncoder(out)
	on, err := torch.FindDevice(device)
	if err == nil {
		on, err = on.With(options)
	}
	if err == nil {
		err = withWorker(on, "", nil, func(w *worker) error { return w.serve(ctx, requests, replies) })
	}
	if err != nil {
		return replies.Encode(reply{Failure: err.Error()})
	}
	return nil
}

func (w *worker) serve(ctx context.Context, requests <-chan request, replies *json.Encoder) error {
	for {
		var asked request
		select {
		case <-ctx.Done():
			return nil
		case asked = <-requests:
		}
		j := asked.Job
		if newJob(j.Label, j.Settings).ID != j.ID {
			return errors.New("another version of advgap planned this job; run the study again")
		}
		w.store, w.files = asked.Store, asked.Files
		err := w.do(ctx, j)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // ending with no reply is what tells of an interruption
		}
		if err != nil && !errors.Is(err, errBusy) {
			return err
		}
		if err := replies.Encode(reply{Busy: err != nil}); err != nil {
			return err
		}
	}
}
