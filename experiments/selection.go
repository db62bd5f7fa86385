package experiments

import (
	"cmp"
	"slices"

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

// source names the selection's images, at the size that the given model files ask for.
func (s Selection) source(usual part, r Reading, models ...string) (source, error) {
	split, err := names.Find("split", cmp.Or(s.Split, string(usual)), []string{string(trainPart), string(testPart)})
	if err == nil && s.Limit < 0 {
		err = fault.Newf("the limit %d is negative", s.Limit)
	}
	var refs []modelRef
	for _, path := range models {
		refs = append(refs, modelRef{File: path, Reading: r})
	}
	wanted, misfit := inputOf(refs...)
	ref := wanted.fill(dataRef{Data: s.Data, Resize: s.Resize, Resizing: s.Resizing, Channels: wanted.channels, Training: part(split) == trainPart, Labels: s.Labels, TrustLabels: s.TrustLabels})
	return source{dataRef: ref, Part: part(split), Limit: s.Limit}, cmp.Or(err, misfit, r.check(models...))
}

// An input is what some models ask of their data. 0 asks nothing.
type input struct {
	resize, channels, classes int
	preprocessing             data.Preprocessing
}

// fill gives ref the sizes that the models ask for, where it has none of its own.
func (wanted input) fill(ref dataRef) dataRef {
	ref.Resize, ref.Preprocessing = cmp.Or(ref.Resize, wanted.resize), wanted.preprocessing
	return ref
}

// inputOf reads the descriptions of model files. The images take the first's size and preprocessing.
func inputOf(refs ...modelRef) (wanted input, err error) {
	first, shape := "", data.Shape{}
	for i, ref := range refs {
		if slices.Contains(refs[:i], ref) || checkpoint.IsScript(ref.File) { // TorchScript does not say.
			continue
		}
		description, err := ref.describe(ref.File)
		if err != nil {
			return wanted, err
		}
		takes := description.Architecture.InputShape()
		if first == "" {
			first, shape = ref.File, takes
		} else if takes.Channels != shape.Channels {
			return wanted, fault.Newf("%s takes %v images and %s takes %v, but both are shown the same ones; give models of the same channels", first, shape, ref.File, takes)
		}
		if i == 0 {
			wanted.preprocessing = description.Preprocessing
		}
		wanted.classes = max(wanted.classes, description.Architecture.Classes())
		if wanted.channels = shape.Channels; description.Resize && takes == shape {
			wanted.resize = shape.Height
		}
	}
	return wanted, nil
}

// inputOfNetworks is inputOf for those that come from files. The classes of a head that is replaced count for nothing.
func inputOfNetworks(networks ...Network) (input, error) {
	var all, withHeads []modelRef
	for _, n := range networks {
		if ref := (modelRef{File: cmp.Or(n.Model, n.Start), Reading: n.Reading}); ref.File != "" {
			if err := n.check(ref.File); err != nil {
				return input{}, err
			}
			if all = append(all, ref); !n.NewHead {
				withHeads = append(withHeads, ref)
			}
		}
	}
	wanted, err := inputOf(all...)
	if err == nil && len(withHeads) < len(all) {
		kept, _ := inputOf(withHeads...) // They have been read.
		wanted.classes = kept.classes
	}
	return wanted, err
}
