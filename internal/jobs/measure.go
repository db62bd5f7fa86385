package jobs

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs/internal/landscape"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*Measure]("measure", 2) }

// A Measure takes the measures of a substitute that may predict how well its examples transfer.
type Measure struct {
	Model   inputs.ModelRef   `json:"model"`
	Targets []inputs.ModelRef `json:"targets,omitempty"`
	Images  inputs.Source     `json:"images"`
}

// Measures are nil where they are undefined.
type Measures struct {
	GradientNorm *float64   `json:"gradient_norm"`
	Curvature    *float64   `json:"curvature"`
	Alignments   []*float64 `json:"alignments"` // with each target
	Warning      string     `json:"warning,omitempty"`
}

func (j *Measure) manifest() manifest {
	return manifest{models: append([]inputs.ModelRef{j.Model}, j.Targets...), images: []inputs.Source{j.Images}}
}

func (*Measure) check(context.Context, *Worker) error { return nil }

func (j *Measure) cost(c *Clock) Cost {
	const curvature, gradient = 45, 2 // in forward passes
	perImage := curvature * c.forward(subject{j.Model, j.Images})
	for _, model := range j.manifest().models {
		perImage += gradient * c.forward(subject{model, j.Images})
	}
	return Cost{float64(c.count(j.Images)) * perImage, bytesAJob}
}

func (j *Measure) run(ctx context.Context, w *Worker, _ *Job, _ string) (Result, error) {
	d, images, err := w.Images(ctx, j.Images)
	if err != nil {
		return Result{}, err
	}
	refs := j.manifest().models
	models := make([]attacks.Classifier, len(refs))
	for i, ref := range refs {
		m, err := w.Model(ctx, ref, d)
		if err = cmp.Or(err, fault.In(m.Path, m.Need(checkpoint.Gradients, "`measures`"))); err == nil {
			models[i], _, err = m.Expose(torch.Float32, nil)
		}
		if err != nil {
			return Result{}, err
		}
	}
	w.Session.Seed(j.Images.Seed)
	out := &Measures{}
	means, err := meansOver(ctx, w.Session, images, func(x, y *torch.Tensor) []*torch.Tensor {
		own := landscape.Gradient(models[0], x, y)
		values := []*torch.Tensor{landscape.Norm(own)}
		for _, target := range models[1:] {
			values = append(values, landscape.Cosine(own, landscape.Gradient(target, x, y)))
		}
		return values
	})
	if err != nil {
		return Result{}, err
	}
	out.GradientNorm, out.Alignments = means[0], means[1:]
	means, err = meansOver(ctx, w.Session, images, func(x, y *torch.Tensor) []*torch.Tensor {
		return []*torch.Tensor{landscape.Curvature(models[0], x, y)}
	})
	if lacksDerivative(err) {
		out.Warning, err = "it has no curvature, as libtorch has no second derivative of one of its operators", nil
	} else if err == nil {
		out.Curvature = means[0]
	}
	return Result{Images: images.Len(), Precision: FP32, Measures: out}, err
}

// lacksDerivative reports whether libtorch has failed for want of a derivative.
func lacksDerivative(err error) bool {
	return err != nil && strings.Contains(err.Error(), "derivative for") && strings.Contains(err.Error(), "not implemented")
}

// meansOver averages some measures, each of which has a value for each image. A mean that is not finite is nil.
func meansOver(ctx context.Context, s *torch.Session, images *data.Images, measure func(x, y *torch.Tensor) []*torch.Tensor) (means []*float64, err error) {
	const batchSize = 32 // A second derivative holds several passes' values.
	sums := map[int]float64{}
	err = s.Scope(func() error {
		return images.Each(s, batchSize, func(x, y *torch.Tensor) error {
			for i, values := range measure(x, y) {
				sums[i] += values.Sum().Item()
			}
			return ctx.Err()
		})
	})
	means = make([]*float64, len(sums))
	for i, sum := range sums {
		if !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			means[i] = new(sum / float64(images.Len()))
		}
	}
	return means, err
}
