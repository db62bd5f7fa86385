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
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/advgap/advgap/internal/fault"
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
	jobs := r.pending()
	if len(only) > 0 {
		jobs = slices.DeleteFunc(jobs, func(j *job) bool { return !slices.Contains(only, j.ID) })
		r.store().forgetFailures(jobs)
	}
	var messages io.Writer = os.Stderr
	if len(workers) > 1 {
		messages = struct{ io.Writer }{os.Stderr} // through a pipe, as several cannot draw bars on one terminal
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q := newQueue(r.store(), jobs)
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
	switch err := json.NewEncoder(p.requests).Encode(asked); {
	case err != nil || p.replies.Decode(&answer) != nil:
		return p.lost(ctx, asked.Store.dir(asked.Job.ID))
	case answer.Busy:
		return errBusy
	case answer.Failure != "":
		_ = p.stop() // a failure can leave a GPU unusable until its process ends
		return errors.New(answer.Failure)
	}
	return nil
}

// lost records why the process ended in the middle of the job in dir.
func (p *process) lost(ctx context.Context, dir string) error {
	child := p.child
	err := p.stop()
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	switch signal := status.Signal(); {
	case ctx.Err() != nil, err == nil, signal == syscall.SIGINT, signal == syscall.SIGTERM:
		return context.Canceled // a signal to the whole group may reach the worker first
	case signal == syscall.SIGKILL:
		err = errors.New("its process was killed, most likely for running out of memory; give it more, or lower batch_size")
	default:
		err = fmt.Errorf("its process ended with %w; see %s", err, filepath.Join(dir, logFile))
	}
	markFailed(dir, err)
	return err
}

// Serve is the worker's side of [Run.Dispatch]. It does the jobs that it is
// sent, and stops, with no error, when its input ends or ctx does.
func Serve(ctx context.Context, device string, in io.Reader, out io.Writer) error {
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
	on, err := torch.FindDevice(device)
	if err != nil {
		return err
	}
	return withWorker(on, "", nil, func(w *worker) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case asked := <-requests:
				if answer := w.answer(ctx, asked); ctx.Err() == nil {
					if err := json.NewEncoder(out).Encode(answer); err != nil {
						return err
					}
				}
			}
		}
	})
}

func (w *worker) answer(ctx context.Context, asked request) reply {
	w.store, w.files = asked.Store, asked.Files
	j, dir := asked.Job, w.store.dir(asked.Job.ID)
	var err error
	if newJob(j.Label, j.Settings).ID == j.ID {
		err = w.do(ctx, j, dir)
	} else {
		err = fault.Newf("another version of advgap planned this job; run the study again")
		markFailed(dir, err)
	}
	if err == nil || errors.Is(err, errBusy) {
		return reply{Busy: err != nil}
	}
	return reply{Failure: err.Error()}
}
