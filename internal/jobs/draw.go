package jobs

import (
	"context"
	"math"
	"path/filepath"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*Draw]("draw", 1) }

// A Draw takes the posterior whose training ended at the least objective, and draws one network from it.
type Draw struct {
	Prior      inputs.ModelRef   `json:"prior"`
	Posteriors []inputs.ModelRef `json:"posteriors"`
	Sigmas     []float64         `json:"sigmas"`
	Images     inputs.Source     `json:"images"` // that the posteriors were trained on
	Seed       int               `json:"seed"`
}

// Drawn is what the PAC-Bayes bound needs to know of the drawn weights w.
type Drawn struct {
	Sigma    float64 `json:"sigma"`     // 0 for a data-free prior
	LogRatio float64 `json:"log_ratio"` // ln(Q(w)/P(w))
}

func (j *Draw) manifest() manifest {
	models := append([]inputs.ModelRef{j.Prior}, j.Posteriors...)
	return manifest{models: models, images: []inputs.Source{j.Images}, writes: []string{inputs.ModelFile}}
}

func (j *Draw) check(ctx context.Context, w *Worker) error {
	d, err := w.Dataset(ctx, j.Images.DataRef)
	if err == nil && d.Unsplit {
		return errUnsplit(d)
	}
	return err
}

func errUnsplit(d *inputs.Dataset) error {
	return fault.Newf("there is no PAC-Bayes bound: %s", d.NoPlainSample())
}

func (j *Draw) cost(c *Clock) Cost {
	return Cost{Bytes: int64(bytesAJob + c.modelBytes(subject{j.Prior, j.Images}))}
}

func (j *Draw) run(_ context.Context, w *Worker, _ *Job, dir string) (out Result, _ error) {
	best, least := 0, math.Inf(1)
	var stored checkpoint.Provenance // of the best
	for i, ref := range j.Posteriors {
		description, err := checkpoint.Describe(ref.PathIn(w.Store))
		if err != nil {
			return out, err
		}
		if made := inputs.ReadProvenance(description.Provenance); made.Objective < least {
			best, least, stored, out.Images = i, made.Objective, description.Provenance, made.Images
		}
	}
	prior, err := checkpoint.Load(w.Session, j.Prior.PathIn(w.Store))
	if err != nil {
		return out, err
	}
	mean, err := checkpoint.Load(w.Session, j.Posteriors[best].PathIn(w.Store))
	if err != nil {
		return out, err
	}
	w.Session.Seed(j.Seed, -1) // Training takes the keys from 0 up.
	drawn, logRatio := drawAround(w.Session, mean, prior, j.Sigmas[best])
	out.Draw, out.Precision = &Drawn{j.Sigmas[best], logRatio}, FP32
	stored["drawn"] = out.Draw
	return out, checkpoint.Save(filepath.Join(dir, inputs.ModelFile), drawn, stored)
}

// drawAround draws the trained weights w from Q = N(w₁, σ²I), and keeps all else of the prior. With P = N(w₀, σ²I),
// ln(Q(w)/P(w)) is (‖w − w₀‖² − ‖w − w₁‖²)/2σ². The network is w rounded to float32, which is a function of w.
func drawAround(s *torch.Session, mean, prior *models.Model, sigma float64) (_ *models.Model, logRatio float64) {
	drawn := models.Weights{}
	for _, p := range prior.Architecture.Params() {
		if p.Trained {
			drawn[p.Key] = s.Compute(func() *torch.Tensor {
				noise := s.Randn(p.Shape...).To(torch.Float64).Mul(sigma)
				w := mean.Weights[p.Key].To(torch.Float64).Add(noise)
				logRatio += w.Sub(prior.Weights[p.Key].To(torch.Float64)).Square().Sub(noise.Square()).Sum().Item() / (2 * sigma * sigma)
				return w.To(torch.Float32)
			})
		}
	}
	return prior.With(drawn), logRatio
}
