package experiments

import (
	"context"
	"math"
	"path/filepath"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// A drawJob takes the posterior whose training ended at the least objective, and draws one network from it.
type drawJob struct {
	Prior      modelRef   `json:"prior"`
	Posteriors []modelRef `json:"posteriors"`
	Sigmas     []float64  `json:"sigmas"`
	Images     source     `json:"images"` // that the posteriors were trained on
	Seed       int        `json:"seed"`
}

// A draw is what the PAC-Bayes bound needs to know of the drawn weights w.
type draw struct {
	Sigma    float64 `json:"sigma"`
	LogRatio float64 `json:"log_ratio"` // ln(Q(w)/P(w))
}

func (j *drawJob) inputs() ([]modelRef, []source) {
	return append([]modelRef{j.Prior}, j.Posteriors...), []source{j.Images}
}

func (j *drawJob) versions() string { return "" }

func (j *drawJob) check(ctx context.Context, w *worker) error {
	d, err := w.dataset(ctx, j.Images.dataRef)
	if err == nil && d.Unsplit {
		return fault.Newf("there is no PAC-Bayes bound: %s", d.noPlainSample())
	}
	return err
}

func (j *drawJob) cost(c *stopwatch) Cost {
	return Cost{Bytes: int64(bytesAJob + c.modelBytes(c.training[j.Prior.Job]))}
}

func (j *drawJob) run(_ context.Context, w *worker, _, dir string) (out result, _ error) {
	best, least := 0, math.Inf(1)
	var stored checkpoint.Provenance // of the best
	for i, ref := range j.Posteriors {
		description, err := checkpoint.Describe(ref.in(w.store))
		if err != nil {
			return out, err
		}
		if made := readProvenance(description.Provenance); made.Objective < least {
			best, least, stored, out.Images = i, made.Objective, description.Provenance, made.Images
		}
	}
	prior, err := checkpoint.Load(w.session, j.Prior.in(w.store))
	if err != nil {
		return out, err
	}
	mean, err := checkpoint.Load(w.session, j.Posteriors[best].in(w.store))
	if err != nil {
		return out, err
	}
	w.session.Seed(j.Seed, -1) // Training takes the keys from 0 up.
	drawn, logRatio := drawAround(w.session, mean, prior, j.Sigmas[best])
	out.Draw, out.Precision = &draw{j.Sigmas[best], logRatio}, FP32
	stored["drawn"] = out.Draw
	return out, checkpoint.Save(filepath.Join(dir, modelFile), drawn, stored)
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
