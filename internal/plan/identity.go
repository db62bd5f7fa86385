package plan

import (
	"context"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
)

// CleanJob names the row's clean images by the job that shows them to the first target.
func (r Row) CleanJob() string { return r.Targets[0][0] }

// identifyImages finds out which rows have the same clean images although their jobs differ. A set of examples
// may bring the images in its own file and order, and a source may ask for the size that they have anyway.
func (p *evaluationPlanner) identifyImages(ctx context.Context, o *inputs.Opener) error {
	c := p.plan.Comparison
	if len(p.Targets) == 0 || len(c.Rows) == 1 {
		return nil
	}
	type size struct {
		shape data.Shape
		n     int
	}
	bySize := map[size]map[string]*data.Images{}
	for _, rows := range lists.GroupBy(c.Rows, Row.CleanJob) {
		images, err := p.cleanImages(ctx, o, rows[0])
		if err != nil {
			return err
		}
		own := size{images.Shape, images.Len()}
		if bySize[own] == nil {
			bySize[own] = map[string]*data.Images{}
		}
		bySize[own][rows[0].CleanJob()] = images
	}
	c.Identities = map[string]examples.Identity{}
	for _, alike := range bySize {
		if len(alike) == 1 { // No others can be the same, so these need not be read.
			continue
		}
		for job, images := range alike {
			identity, err := examples.Identify(ctx, images)
			if err != nil {
				return err
			}
			c.Identities[job] = identity
		}
	}
	return nil
}

func (p *evaluationPlanner) cleanImages(ctx context.Context, o *inputs.Opener, row Row) (*data.Images, error) {
	made := p.plan.Jobs[slices.IndexFunc(p.plan.Jobs, func(j *jobs.Job) bool { return j.ID == row.Own[1] })]
	if pair, isSet := made.Settings.Work.(*jobs.Pair); isSet {
		_, set, err := pair.Open(ctx, o)
		return set.Clean, err
	}
	_, images, err := o.Images(ctx, made.Images())
	return images, err
}
