package plan

import (
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/train"
)

// Training trains one model on a data set's training split, outside a study.
type Training struct {
	Network experiments.Network // with its recipe
	Data    string              // a data set's name or path
	Resize  int
	data.Labels
	data.Resizing
	Limit      int // use only so many images, as in [inputs.Selection]
	Attack     attacks.Settings
	Beta       jobs.Beta
	ClipKernel bool
	EarlyStop  bool // validate on a tenth of the images, and keep the best epoch
	Seed       int
	Precision  jobs.Precision
	Overwrite  bool // replace what the folder holds of a run with other settings
}

// Plan implements [Command]. The plan has one job.
func (t Training) Plan(ctx context.Context, o *inputs.Opener) (*Plan, error) {
	if t.Network.Model != "" || t.Network.Train != "" || t.Network.Attacks != nil {
		return nil, fault.Newf("a Training's network takes Arch or Start, and its attack from Training.Attack")
	}
	if t.ClipKernel && t.Beta.Unclipped() {
		return nil, fault.Newf("clipping the kernel needs a beta")
	}
	if t.Limit < 0 {
		return nil, fault.Newf("the limit %d is negative", t.Limit)
	}
	if r := t.Network.Training; r != nil && r.Certified() && t.Attack.Name == "" && t.Attack.Eps != nil {
		t.Attack.Name = "pgd" // It gives the budget, and validates.
	}
	t.Network.Attacks = []attacks.Settings{t.Attack}
	network, err := t.Network.Resolved(train.Settings{})
	if err != nil {
		return nil, err
	}
	j, err := newTraining(o, network)
	if err != nil {
		return nil, err
	}
	if j.Precision, err = t.Precision.Resolve(); err != nil {
		return nil, err
	}
	if t.EarlyStop && jobs.IsGame(j.Attack) {
		return nil, jobs.ErrStoppedGame
	}
	j.Beta, j.ClipKernel, j.Seed, j.Watch = t.Beta, t.ClipKernel, t.Seed, true
	j.Images = inputs.Source{DataRef: inputs.DataRef{Resize: t.Resize, Resizing: t.Resizing, Training: true, Labels: t.Labels}, Part: inputs.TrainPart, Pool: t.Limit}
	if j.Images.DataRef, err = dataFor(ctx, o, t.Data, j.Images.DataRef, true, network); err != nil {
		return nil, err
	}
	d, err := o.Dataset(ctx, j.Images.DataRef)
	if err != nil {
		return nil, err
	}
	j.Images.SampledPool = d.Train != nil && 0 < t.Limit && t.Limit < d.Train.Len() && d.Train.Grouped() // Its first images are no fair sample.
	if t.EarlyStop {
		j.Images.Part, j.Images.Seed = inputs.FitPart, t.Seed
		j.Validation, j.KeepBest = new(j.Images), true
		j.Validation.Part = inputs.HoldoutPart
	}
	if err := j.Settle(ctx, o); err != nil {
		return nil, err
	}
	p := newPlan(network.Name, o)
	p.add(&j, "train %s", network.Name)
	return p, nil
}
