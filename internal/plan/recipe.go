package plan

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/models"
)

// A recipe is a network with its outside files read. It has one of a job, a trainer and finished models.
type recipe struct {
	experiments.Network
	job     jobs.Train
	trainer string                  // the key of a Python function
	models  map[int]inputs.ModelRef // by seed
}

func recipesOf(o *inputs.Opener, seeds []int, networks ...experiments.Network) (recipes []recipe, err error) {
	for _, n := range networks {
		r := recipe{Network: n}
		switch {
		case n.Train != "":
			r.trainer, err = o.AddModel(n.Train)
		case n.Model != "":
			r.models, err = modelsBySeed(o, n, seeds)
		default:
			r.job, err = newTraining(o, n)
		}
		if err != nil {
			return nil, err
		}
		recipes = append(recipes, r)
	}
	return recipes, nil
}

// modelsBySeed refuses one model in two seeds' files, since the report takes those as independent.
func modelsBySeed(o *inputs.Opener, n experiments.Network, seeds []int) (map[int]inputs.ModelRef, error) {
	refs, paths := map[int]inputs.ModelRef{}, map[string]string{}
	for _, seed := range seeds {
		path := n.ForSeed(seed).Model
		ref, err := modelRef(o, path, n.ModelOptions)
		if err != nil && n.PerSeed() {
			return nil, fault.In(fmt.Sprintf("the model of %s for seed %d", n.Name, seed), err)
		} else if err != nil {
			return nil, err
		}
		if earlier := cmp.Or(paths[ref.File], path); earlier != path {
			return nil, fault.Newf("%s and %s have the same content, so they are not two seeds' networks; "+
				"train one for each seed, or name one file without {seed}", earlier, path)
		}
		refs[seed], paths[ref.File] = ref, path
	}
	return refs, nil
}

func modelRef(o *inputs.Opener, path string, options inputs.ModelOptions) (inputs.ModelRef, error) {
	key, err := o.AddModel(path)
	return inputs.ModelRef{File: key, ModelOptions: options}, err
}

// newTraining returns the job for a resolved network, without images.
func newTraining(o *inputs.Opener, n experiments.Network) (job jobs.Train, err error) {
	job = jobs.Train{Normalization: n.Normalization, Recipe: *n.Training, Attack: n.Attacks[0], NewHead: n.NewHead}
	if n.ExtraData != "" {
		if job.Extra, err = o.AddData(n.ExtraData); err != nil {
			return job, fault.In("`extra_data`", err)
		}
	}
	switch {
	case n.Start != "":
		job.Start = &inputs.ModelRef{ModelOptions: n.ModelOptions}
		job.Start.File, err = o.AddModel(n.Start)
	case models.IsArchitectureFile(n.Arch):
		job.Declared = &models.Architecture{}
		*job.Declared, err = models.ReadArchitecture(n.Arch)
	default:
		job.Spec = &n.Spec
	}
	return job, err
}

// dataFor names training data at the size and with the labels that some networks' files ask for, and if asked with their channels.
func dataFor(ctx context.Context, o *inputs.Opener, path string, ref inputs.DataRef, channels bool, networks ...experiments.Network) (_ inputs.DataRef, err error) {
	var all, withHeads []inputs.ModelRef // The classes of a head that is replaced count for nothing.
	for _, n := range networks {
		if file := cmp.Or(n.Model, n.Start); file != "" {
			model, err := modelRef(o, file, n.ModelOptions)
			if err := cmp.Or(err, o.CheckNormalization(model)); err != nil {
				return ref, err
			}
			if all = append(all, model); !n.NewHead {
				withHeads = append(withHeads, model)
			}
		}
	}
	wanted, err := o.RequirementsOf(all...)
	if err != nil {
		return ref, err
	}
	if ref.Data, err = o.AddData(path); err != nil {
		return ref, err
	}
	if channels {
		ref.Channels = wanted.Channels
	}
	kept, _ := o.RequirementsOf(withHeads...) // They have been read.
	return o.Numbered(ctx, wanted.Fill(ref), kept.Classes)
}
