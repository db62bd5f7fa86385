package experiments

import (
	"context"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/torch"
)

// Certification certifies a model file, outside a study. The selection's images are by default the test split.
type Certification struct {
	Model string
	Selection
	Reading
	certify.Settings
	Seed, BatchSize int // of smoothing's noisy copies
}

// Run certifies, with the job that a study would use.
func (c Certification) Run(ctx context.Context, device torch.Device) (found *Certified, err error) {
	j := &certifyJob{Model: modelRef{File: c.Model, Reading: c.Reading}, Seed: c.Seed, BatchSize: c.BatchSize}
	if j.Settings, err = resolveCertificate(c.Settings); err != nil {
		return nil, err
	}
	if j.Images, err = c.source(testPart, c.Reading, c.Model); err != nil {
		return nil, err
	}
	err = withWorker(device, engine.Store{}, nil, func(w *worker) error {
		w.quiet = true
		if err := w.keepOpen(c.Reading, c.Model); err != nil {
			return err
		}
		if j.Images.dataRef, err = w.numberedFor(ctx, j.Images.dataRef, j.Model); err != nil {
			return err
		}
		if j.Images, err = w.heldOut(ctx, j.Images, []string{c.Model}); err != nil {
			return err
		}
		if err := w.check(ctx, []*job{newJob("", settings{Certify: j})}); err != nil {
			return err
		}
		out, err := j.run(ctx, w, "", "")
		if found = out.Certified; err == nil {
			found.Warnings = append(w.warnings, found.Warnings...)
		}
		return err
	})
	return found, err
}
