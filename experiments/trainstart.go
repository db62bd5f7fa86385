package experiments

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

// declare returns the network and the normalisation of a job that starts from no file.
func (j *trainJob) declare(ctx context.Context, d *dataset) (a models.Architecture, n models.Normalization, err error) {
	if j.Declared != nil {
		a, err = *j.Declared, fault.In(j.Declared.Name, d.fits(*j.Declared))
	} else if a, err = j.Spec.Build(d.shape(), len(d.Classes)); err != nil && d.shape().Height < 32 {
		err = fault.Newf("%w; resize the images to 32, with `resize` or a study's data.resize", err)
	}
	if j.Recipe.Certified() && (j.Spec == nil && a.Init == "" || j.Spec != nil && j.Spec.Init == "") {
		a.Init = models.IBPInit
	}
	channels := d.shape().Channels
	n = models.Normalization{Mean: perChannel(j.Normalization.Mean, channels), Std: perChannel(j.Normalization.Std, channels)}
	if n.Mean == nil && err == nil {
		var stats data.Stats
		stats, err = j.stats(ctx, d)
		n = models.Normalization{Mean: stats.Mean, Std: slices.Clone(stats.Std)}
		for c, std := range n.Std {
			if std < 1e-6 { // a blank channel has no scale
				n.Std[c] = 1
			}
		}
	}
	return a, n, cmp.Or(err, n.Check(channels))
}

// stats are those of the training split, except that a prior may know only its own images.
func (j *trainJob) stats(ctx context.Context, d *dataset) (data.Stats, error) {
	if j.Images.Cut == 0 {
		err := d.measure(ctx)
		return d.stats, err
	}
	split, positions, err := d.positions(j.Images)
	if err != nil {
		return data.Stats{}, err
	}
	return pick(split, positions).Measure(ctx)
}

func perChannel(values []float64, channels int) []float64 {
	if len(values) == 1 {
		return slices.Repeat(values, channels)
	}
	return values
}

// start returns the model that training begins with.
func (j *trainJob) start(ctx context.Context, w *worker, d *dataset) (*models.Model, error) {
	// Twins start alike. A target must not start like a substitute, or it would be easier to fool.
	w.session.Seed(j.Seed, 0, int(crc32.ChecksumIEEE([]byte(j.Images.Part))))
	if j.Start == nil {
		a, n, err := j.declare(ctx, d)
		if err != nil {
			return nil, err
		}
		return models.New(w.session, a, n), nil
	}
	path, err := w.modelPath(*j.Start)
	switch {
	case err != nil:
		return nil, err
	case checkpoint.IsScript(path):
		return nil, fault.Newf("%s: a TorchScript file cannot be trained, as its layers are not known; import its state dict", path)
	case j.NewHead:
		m, err := w.model(*j.Start, path, d.shape())
		if err != nil {
			return nil, err
		}
		if m, err = m.WithNewHead(w.session, len(d.Classes)); err == nil {
			err = d.fits(m.Architecture)
		}
		return m, fault.In(path, err)
	}
	c, err := w.classifier(ctx, *j.Start, d)
	if c.model != nil && err != nil && c.classes != len(d.Classes) {
		err = fault.Newf("%w; or set `new_head` to train it for these", err)
	}
	return c.model, err
}
