package jobs

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/train"
)

// declare returns the network and the normalisation of a job that starts from no file.
func (j *Train) declare(ctx context.Context, d *inputs.Dataset) (a models.Architecture, n models.Normalization, err error) {
	if j.Declared != nil {
		a, err = *j.Declared, fault.In(j.Declared.Name, d.Fits(*j.Declared))
	} else if a, err = j.Spec.Build(d.Shape(), len(d.Classes)); err != nil && d.Shape().Height < 32 {
		err = fault.Newf("%w; resize the images to 32, with `resize` or a study's data.resize", err)
	}
	if j.Spec == nil && a.Init == "" || j.Spec != nil && j.Spec.Init == "" {
		a.Init = cmp.Or(j.Recipe.Init(), a.Init)
	}
	channels := d.Shape().Channels
	n = j.Normalization.For(channels)
	if n.Mean == nil && err == nil && j.DataFree == nil { // The normalisation is part of a prior.
		var stats data.Stats
		stats, err = j.stats(ctx, d)
		n = models.Normalization{Mean: stats.Mean, Std: slices.Clone(stats.Std)}
		for c, std := range n.Std {
			if std < 1e-6 || a.Constrained() { // A blank channel has no scale, and dividing would raise a Lipschitz constant.
				n.Std[c] = 1
			}
		}
	}
	return a, n, cmp.Or(err, n.Check(channels))
}

func (j *Train) stats(ctx context.Context, d *inputs.Dataset) (data.Stats, error) {
	if j.Images.Cut == 0 {
		err := d.Measure(ctx)
		return d.Stats, err
	}
	split, positions, err := d.Positions(j.Images)
	if err != nil {
		return data.Stats{}, err
	}
	return inputs.Pick(split, positions).Measure(ctx)
}

// start returns the model that training begins with.
func (j *Train) start(ctx context.Context, w *Worker, d *inputs.Dataset) (m inputs.Model, err error) {
	// A substitute starts like its baseline. A target must not, or it would be easier to fool.
	w.Session.Seed(j.Seed, 0, int(crc32.ChecksumIEEE([]byte(j.Images.Part))))
	if j.Start == nil {
		a, n, err := j.declare(ctx, d)
		if err != nil {
			return m, err
		}
		return inputs.InMemory(models.New(w.Session, a, n)), nil
	}
	if !j.NewHead {
		if m, err = w.Model(ctx, *j.Start, d); m.Network != nil && err != nil && m.Outputs != len(d.Classes) {
			err = fault.Newf("%w; or set `new_head` to train it for these", err)
		}
		return m, err
	}
	if m, err = w.Open(*j.Start, d.Shape()); err != nil {
		return m, err
	}
	network, err := m.Network.WithNewHead(w.Session, len(d.Classes))
	if err != nil {
		return m, fault.In(m.Path, err)
	}
	return inputs.InMemory(network), fault.In(m.Path, d.Fits(network.Architecture))
}

// exportedVersion is part of the identity of a training that starts from a program of torch.export. Raise it when those are run differently.
const exportedVersion = 1

// Settle fills in the defaults that depend on the job's β, network and images. They are part of its ID.
func (j *Train) Settle(ctx context.Context, o *inputs.Opener) (err error) {
	if j.Posterior != nil { // It follows its prior.
		j.Recipe, err = j.Recipe.For(train.Job{})
		return err
	}
	var a models.Architecture
	switch {
	case j.Declared != nil:
		a = *j.Declared
	case j.Spec != nil: // A built-in network has the same layers for any images.
		a, err = j.Spec.Build(data.Shape{Channels: 3, Height: 256, Width: 256}, 10)
	default:
		if err := o.Need(*j.Start, checkpoint.Graph, "training"); err != nil {
			return err
		}
		start, _ := o.Describe(*j.Start) // Need has read it.
		if a = start.Architecture; a.Program != nil && !inputs.OnHub(o.Files.Locate(j.Start.File)) {
			j.Exported = exportedVersion
		}
	}
	if !j.Beta.Unclipped() {
		if err != nil {
			return err
		}
		if j.Beta.Percent && j.Start == nil {
			return fault.Newf("`beta` %v is a share of a trained model's norms, so it needs `start`; "+
				"for a new network give a number, such as 1", j.Beta)
		}
		j.Clipping = train.ClippingVersion(a)
	}
	j.Recipe, err = j.Recipe.For(train.Job{
		Attack: j.Attack, Beta: j.Beta.Value, Relative: j.Beta.Percent,
		Network: func() (models.Architecture, error) { return a, err },
		Images:  func() (int, error) { return o.Count(ctx, j.Images) },
	})
	return err
}

// CanLengthen reports whether a longer run of the job would pass through this one's end.
// Its state is then worth keeping. A cosine's rates depend on the number of epochs.
func (j *Train) CanLengthen() bool {
	return j.Recipe.Schedule != "cosine" && j.Posterior == nil && j.DataFree == nil && j.Images.Examples == ""
}

// IDWithEpochs returns the ID that the job would have with another number of epochs.
func (j Train) IDWithEpochs(epochs int) string {
	j.Recipe.Epochs = epochs
	return Settings{&j}.ID()
}

// resumeShorter gives a job that has not begun the state of the longest shorter run of it in the store, if there is one.
func (j *Train) resumeShorter(store engine.Store, dir string) error {
	state := filepath.Join(dir, StateFile)
	if _, err := os.Stat(state); err == nil || store.Sole || !j.CanLengthen() {
		return nil
	}
	for epochs := j.Recipe.Epochs - 1; epochs > 0; epochs-- {
		if shorter, err := os.Open(filepath.Join(store.Dir(j.IDWithEpochs(epochs)), StateFile)); err == nil {
			defer shorter.Close()
			return atomicfile.Write(state, func(w io.Writer) error { _, err := io.Copy(w, shorter); return err })
		}
	}
	return nil
}
