package experiments

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/landscape"
	"github.com/advgap/advgap/torch"
)

// measuredImages is the most reporting images that a substitute's measures are means over.
const measuredImages = 256

// A measureJob takes the measures of a substitute that may predict how well its examples transfer.
type measureJob struct {
	Model   modelRef   `json:"model"`
	Targets []modelRef `json:"targets,omitempty"`
	Images  source     `json:"images"`
}

// measures are nil where they are undefined.
type measures struct {
	GradientNorm *float64   `json:"gradient_norm"`
	Curvature    *float64   `json:"curvature"`
	Alignments   []*float64 `json:"alignments"` // with each target
	Warning      string     `json:"warning,omitempty"`
}

func (p *planner) addMeasures(sub *substitutePlan) {
	if !p.Study.Measures {
		return
	}
	job := &measureJob{Model: sub.Model, Images: p.images(reportPart)}
	job.Images.Limit = min(cmp.Or(job.Images.Limit, measuredImages), measuredImages)
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Measures = p.add(settings{Measure: job}, "measure %s", p.name(sub.Variant))
}

func (j *measureJob) inputs() ([]modelRef, []source) {
	return append([]modelRef{j.Model}, j.Targets...), []source{j.Images}
}

func (*measureJob) versions() string                     { return "" }
func (*measureJob) check(context.Context, *worker) error { return nil }

func (j *measureJob) cost(c *stopwatch) Cost {
	const curvature, gradient = 45, 2 // in forward passes
	pass := func(m modelRef) float64 { return c.pass(c.model(m, j.Images), attacks.Settings{}, torch.Float32) }
	perImage := (curvature + gradient) * pass(j.Model)
	for _, target := range j.Targets {
		perImage += gradient * pass(target)
	}
	return Cost{float64(c.count(j.Images)) * perImage, bytesAJob}
}

func (j *measureJob) run(ctx context.Context, w *worker, _, _ string) (result, error) {
	d, images, err := w.images(ctx, j.Images)
	if err != nil {
		return result{}, err
	}
	refs, _ := j.inputs()
	models := make([]attacks.Classifier, len(refs))
	for i, ref := range refs {
		c, err := w.classifier(ctx, ref, d)
		if err == nil {
			models[i], _, err = c.expose(torch.Float32, nil)
		}
		if err != nil {
			return result{}, err
		}
	}
	w.session.Seed(j.Images.Seed)
	out := &measures{}
	means, err := meansOver(ctx, w.session, images, func(x, y *torch.Tensor) []*torch.Tensor {
		own := landscape.Gradient(models[0], x, y)
		values := []*torch.Tensor{landscape.Norm(own)}
		for _, target := range models[1:] {
			values = append(values, landscape.Cosine(own, landscape.Gradient(target, x, y)))
		}
		return values
	})
	if err != nil {
		return result{}, err
	}
	out.GradientNorm, out.Alignments = means[0], means[1:]
	means, err = meansOver(ctx, w.session, images, func(x, y *torch.Tensor) []*torch.Tensor {
		return []*torch.Tensor{landscape.Curvature(models[0], x, y)}
	})
	if isUnderived(err) {
		out.Warning, err = "it has no curvature, as libtorch has no second derivative of one of its operators", nil
	} else if err == nil {
		out.Curvature = means[0]
	}
	return result{Images: images.Len(), Precision: FP32, Measures: out}, err
}

// isUnderived reports whether libtorch has failed for want of a derivative.
func isUnderived(err error) bool {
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
