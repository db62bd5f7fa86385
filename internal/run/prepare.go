package run

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// Prepare checks the study against its data and models, so that a user's mistakes
// show before any work starts. It then writes the run folder, and lets failed jobs be tried again.
func (r *Run) Prepare(ctx context.Context) error {
	return r.withWorker(torch.CPU, func(w *jobs.Worker) error { return r.prepare(ctx, w) })
}

func (r *Run) prepare(ctx context.Context, w *jobs.Worker) error {
	pending := r.Pending()
	if err := atomicfile.Check(filepath.Join(r.Dir, planFile)); err != nil {
		return err
	}
	if err := atomicfile.Check(filepath.Join(r.Store.Path, engine.ResultFile)); err != nil && len(pending) > 0 {
		return err
	}
	if err := cmp.Or(r.checkOwnFiles(), r.checkInputs(ctx, w, pending)); err != nil {
		return err
	}
	if err := r.writePlan(ctx); err != nil {
		return err
	}
	clock := w.Clock(ctx, r.Plan.Jobs, false)
	for _, j := range pending {
		cost, pace, _ := clock.Cost(j) // Only the ETA depends on it.
		r.sizes[j.ID] = engine.Size{Pace: pace, Work: cost.Seconds}
	}
	r.linkBoard()
	stored := r.audit()
	for _, j := range r.forEngine(r.Plan.Jobs) {
		if stored.Done(j.ID) {
			_ = w.Store.Tidy(j) // Only a kill at the job's very end leaves anything.
		} else {
			w.Store.ForgetFailure(j.ID)
		}
	}
	return nil
}

// checkInputs also tries the outside models on the labels, since a job that fails does not stop the others.
// A study shows all its models the same test images, so it refuses one that has seen them.
func (r *Run) checkInputs(ctx context.Context, w *jobs.Worker, pending []*jobs.Job) error {
	err := w.Check(ctx, pending)
	for _, j := range pending {
		if e, isEval := j.Settings.Work.(*jobs.Eval); isEval && err == nil {
			err = w.CheckLabels(ctx, e.Model, e.Images)
		}
		for _, model := range j.Models() {
			if err == nil && r.Plan.Comparison == nil {
				err = w.CheckHeldOut(ctx, model, j.Images().DataRef)
			}
		}
	}
	return err
}

// Estimate returns the cost of each job that is not done, by its ID. It opens the
// data, times a few steps of each network and attack, and writes nothing.
// Training is counted to its last epoch, and a search is taken to break most images.
func (r *Run) Estimate(ctx context.Context, device torch.Device) (map[string]jobs.Cost, error) {
	costs, pending := map[string]jobs.Cost{}, r.Pending()
	return costs, r.withWorker(device, func(w *jobs.Worker) error {
		err := w.Check(ctx, pending)
		clock, said := w.Clock(ctx, r.Plan.Jobs, true), time.Time{}
		for _, j := range pending {
			if err := cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if time.Since(said) > 15*time.Second { // Most jobs reuse a timing, so a bar's ETA would mislead.
				said = time.Now()
				progress.Printf(ctx, "timing a few steps: %s", j.Label)
			}
			costs[j.ID], _, err = clock.Cost(j)
		}
		return err
	})
}

// boardFolder holds a link to each training job's folder, named by its label, so that TensorBoard shows names and not hashes.
const boardFolder = "tensorboard"

var trainingFolder = regexp.MustCompile(`/train-[0-9a-f]{20}$`)

func (r *Run) linkBoard() {
	board := filepath.Join(r.Dir, boardFolder)
	entries, _ := os.ReadDir(board)
	for _, entry := range entries {
		if target, _ := os.Readlink(filepath.Join(board, entry.Name())); trainingFolder.MatchString(target) { // Any other link is the user's.
			_ = os.Remove(filepath.Join(board, entry.Name()))
		}
	}
	store := engine.Store{Path: r.Plan.Store, Folders: r.Store.Folders}
	if !filepath.IsAbs(store.Path) {
		store.Path = filepath.Join("..", store.Path)
	}
	for _, j := range r.Plan.Jobs {
		if j.Settings.Kind() == "train" && os.MkdirAll(board, 0o777) == nil {
			name := strings.ReplaceAll(strings.TrimPrefix(j.Label, "train "), "/", "∕")
			_ = os.Symlink(store.Dir(j.ID), filepath.Join(board, name))
		}
	}
}
