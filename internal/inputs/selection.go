package inputs

import (
	"cmp"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models/checkpoint"
)

// A Selection picks images outside a study.
type Selection struct {
	Data   string // a data set's name or path
	Split  string // "train" or "test"; "" means the usual one for the job
	Limit  int    // the first so many, or a seeded sample of data that is grouped by class; 0 means all
	Resize int    // 0 means as the models ask
	data.Labels
	data.Resizing
	// TrustLabels takes the labels as they are, even where a model's predictions show them to be shifted or permuted.
	TrustLabels bool
}

// Select names a selection's images, at the size that some outside models ask for. usual is the default split.
func (o *Opener) Select(s Selection, usual Part, refs ...ModelRef) (src Source, _ error) {
	split, err := names.Find("split", cmp.Or(s.Split, string(usual)), []string{string(TrainPart), string(TestPart)})
	if err == nil && s.Limit < 0 {
		err = fault.Newf("the limit %d is negative", s.Limit)
	}
	wanted, misfit := o.RequirementsOf(refs...)
	if err := cmp.Or(err, misfit, o.CheckNormalization(refs...)); err != nil {
		return src, err
	}
	src = Source{Part: Part(split), Limit: s.Limit, DataRef: wanted.Fill(DataRef{
		Resize: s.Resize, Resizing: s.Resizing, Channels: wanted.Channels,
		Training: Part(split) == TrainPart, Labels: s.Labels, TrustLabels: s.TrustLabels,
	})}
	if s.Data != "" {
		src.Data, err = o.AddData(s.Data)
	}
	return src, err
}

// Requirements are what some models ask of their data. 0 asks nothing.
type Requirements struct {
	Resize, Channels, Classes int
	Preprocessing             data.Preprocessing
}

// Fill gives ref the sizes that the models ask for, where it has none of its own.
func (wanted Requirements) Fill(ref DataRef) DataRef {
	ref.Resize, ref.Preprocessing = cmp.Or(ref.Resize, wanted.Resize), wanted.Preprocessing
	return ref
}

// RequirementsOf reads the descriptions of outside models. The images take the first's size and preprocessing.
func (o *Opener) RequirementsOf(refs ...ModelRef) (wanted Requirements, _ error) {
	first, shape := "", data.Shape{}
	for i, ref := range refs {
		d, err := o.Describe(ref)
		if err != nil {
			return wanted, err
		} else if d.Access < checkpoint.Graph {
			continue
		}
		takes, path := d.Architecture.InputShape(), o.Files.Locate(ref.File)
		if first == "" {
			first, shape = path, takes
		} else if takes.Channels != shape.Channels {
			return wanted, fault.Newf("%s takes %v images and %s takes %v, but both are shown the same ones; give models of the same channels", first, shape, path, takes)
		}
		if i == 0 {
			wanted.Preprocessing = d.Preprocessing
		}
		wanted.Classes = max(wanted.Classes, d.Architecture.Classes())
		if wanted.Channels = shape.Channels; d.Resize && takes == shape {
			wanted.Resize = shape.Height
		}
	}
	return wanted, nil
}
