package experiments

import (
	"context"
	"io"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

// exportedVersion is part of the identity of a training that starts from a program of torch.export. Raise it when those are run differently.
const exportedVersion = 1

// settle fills in the defaults that depend on the job's β, network and images. They are part of its identity.
func (j *trainJob) settle(outside files) (err error) {
	if j.Posterior != nil { // It follows its prior.
		j.Recipe, err = j.Recipe.For(train.Job{})
		return err
	}
	if j.Start != nil {
		if start, err := j.Start.describe(outside.locate(j.Start.File)); err == nil && start.Architecture.Program != nil && !onHub(outside.locate(j.Start.File)) {
			j.Exported = exportedVersion
		}
	}
	network := func() (models.Architecture, error) { return j.outline(outside) }
	if !j.Beta.Unclipped() {
		a, err := network()
		if err != nil {
			return err
		}
		j.Clipping = train.ClippingVersion(a)
	}
	images := func() (int, error) { return j.Images.count(outside) }
	j.Recipe, err = j.Recipe.For(train.Job{Attack: j.Attack, Beta: float64(j.Beta), Network: network, Images: images})
	return err
}

// outline is the job's network, without opening its data. A built-in one has the same layers for any images.
func (j *trainJob) outline(outside files) (models.Architecture, error) {
	switch {
	case j.Declared != nil:
		return *j.Declared, nil
	case j.Spec != nil:
		return j.Spec.Build(data.Shape{Channels: 3, Height: 256, Width: 256}, 10)
	}
	description, err := j.Start.describe(outside.locate(j.Start.File))
	if err != nil {
		return models.Architecture{}, err
	}
	return description.Architecture, nil
}

// count is the number of a source's training images, for work that is planned before any data is open.
func (src source) count(outside files) (_ int, err error) {
	published, _ := datasets.LookUp(src.Data)
	d := &dataset{Set: &data.Set{Train: &data.Images{Labels: make([]int, published.Train)}}, path: outside.locate(src.Data)}
	if published.Train == 0 {
		if d.Set, err = data.Open(progress.To(context.Background(), io.Discard), d.path, src.options()); err != nil {
			return 0, err
		}
	}
	_, positions, err := d.positions(src)
	return len(positions), err
}

// recipe is the stored recipe, in which no weight decay means 0.
func (j *trainJob) recipe() train.Settings {
	r := j.Recipe
	r.Given("weight_decay")
	return r
}
