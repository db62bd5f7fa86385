package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/advgap/advgap/internal/progress"
)

// pollInterval is the time between checks on a job that another process is doing.
const pollInterval = 200 * time.Millisecond

// A Queue hands jobs to workers, each once those that it needs are
// done. Locks in the store keep it apart from the queues of other processes.
type Queue struct {
	store Store
	total int
	audit *Audit
	needs map[*Job][]string

	mutex    sync.Mutex
	waiting  []*Job
	open     map[string]bool      // waiting, or with a worker
	busy     map[string]time.Time // when a job was last found to be with another process
	done     int
	failures []error
	forecast forecast
	workers  int
}

// Queue returns a queue of the pending jobs, which are among all.
func (s Store) Queue(all, pending []*Job) *Queue {
	q := &Queue{store: s, audit: s.Audit(all), total: len(pending), waiting: slices.Clone(pending), open: map[string]bool{}, busy: map[string]time.Time{}}
	q.needs, q.forecast, q.workers = map[*Job][]string{}, newForecast(pending), 1
	for _, j := range pending {
		q.open[j.ID], q.needs[j] = true, j.Needs()
	}
	return q
}

// Run does the jobs one by one, in this process. One that fails is marked so, and the others go on.
func (q *Queue) Run(ctx context.Context, do func(*Job) error) error {
	if err := q.work(ctx, do); err != nil {
		return err
	}
	return q.outcome()
}

// work does jobs until none is left to start. Only an interruption is its error.
func (q *Queue) work(ctx context.Context, do func(*Job) error) error {
	for ctx.Err() == nil {
		j, more := q.next()
		if j == nil {
			if !more {
				return nil
			}
			time.Sleep(pollInterval)
			continue
		}
		began := time.Now()
		err := q.store.Failure(j.ID) // another process has just failed at it
		if err == nil {
			err = do(j)
		}
		if errors.Is(err, context.Canceled) {
			return err
		}
		if ctx.Err() == nil {
			q.settle(ctx, j, err, time.Since(began))
		}
		if errors.As(err, new(retired)) {
			break
		}
	}
	return ctx.Err()
}

// next returns a job that can start, if there is one, and whether any may start later.
func (q *Queue) next() (_ *Job, more bool) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for i := 0; i < len(q.waiting); i++ {
		j := q.waiting[i]
		if time.Since(q.busy[j.ID]) < pollInterval || slices.ContainsFunc(q.needs[j], func(id string) bool { return q.open[id] }) {
			continue
		}
		q.waiting = slices.Delete(q.waiting, i, i+1)
		if !slices.ContainsFunc(q.needs[j], func(id string) bool { return !q.audit.doneByNow(id) }) {
			return j, true
		}
		q.close(j)
		i--
	}
	return nil, len(q.open) > 0 // A worker that retires gives its job back.
}

func (q *Queue) settle(ctx context.Context, j *Job, err error, took time.Duration) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	switch {
	case errors.Is(err, ErrBusy):
		q.busy[j.ID], q.waiting = time.Now(), append(q.waiting, j)
		return
	case err != nil:
		q.failures = append(q.failures, fmt.Errorf("%s: %w", j.Label, err))
		progress.Printf(ctx, "failed: %v", q.failures[len(q.failures)-1])
		q.close(j)
	default:
		q.done++
		q.forecast.timed(j, took)
		q.close(j)
		eta := ""
		if left := (q.forecast.remaining() / time.Duration(q.workers)).Round(time.Second); left > 0 {
			eta = fmt.Sprintf("; ETA of the whole run %v", left)
		}
		progress.Printf(ctx, "[%d/%d] %s: %v%s", q.done, q.total, j.Label, took.Round(100*time.Millisecond), eta)
	}
}

func (q *Queue) close(j *Job) {
	delete(q.open, j.ID)
	q.forecast.drop(j)
}

// outcome says what was left undone, once all work has ended.
func (q *Queue) outcome() error {
	switch skipped := q.total - q.done - len(q.failures); {
	case q.failures != nil:
		return fmt.Errorf("%d of %d jobs failed, and %d wait on them; the next run tries them again. The first was %w",
			len(q.failures), q.total, skipped, q.failures[0])
	case skipped > 0:
		return fmt.Errorf("%d of %d jobs need others that are not done; the next run tries them again", skipped, q.total)
	}
	return nil
}
