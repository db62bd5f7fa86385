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
	Limit  int    // the first so many, in file order; 0 means all
	Resize int    // 0 means as the models ask
	data.Labels
	data.Resizing
}

// source names the selection's images, at the size that the given model files ask for.
func (s Selection) source(usual part, models ...string) (source, error) {
	split, err := names.Find("split", cmp.Or(s.Split, string(usual)), []string{string(trainPart), string(testPart)})
	if err == nil && s.Limit < 0 {
		err = fault.Newf("the limit %d is negative", s.Limit)
	}
	wanted, misfit := inputOf(models...)
	ref := wanted.fill(dataRef{Data: s.Data, Resize: s.Resize, Resizing: s.Resizing, Channels: wanted.channels, Training: part(split) == trainPart, Labels: s.Labels})
	return source{dataRef: ref, Part: part(split), Limit: s.Limit}, cmp.Or(err, misfit)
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

// inputOf reads the descriptions of model files. It refuses models that take different
// images, since resizing the data for one would turn the other away. The preprocessing is the first's.
func inputOf(paths ...string) (wanted input, err error) {
	first, shape := "", data.Shape{}
	for i, path := range paths {
		if path == "" || slices.Contains(paths[:i], path) || checkpoint.IsScript(path) { // TorchScript does not say.
			continue
		}
		description, err := checkpoint.Describe(path)
		if err != nil {
			return wanted, err
		}
		if takes := description.Architecture.InputShape(); first == "" {
			first, shape = path, takes
		} else if takes != shape {
			return wanted, fault.Newf("%s takes %v images and %s takes %v, but both are shown the same ones; "+
				"train or import them for one shape, as `resize` does for the size", first, shape, path, takes)
		}
		if i == 0 {
			wanted.preprocessing = description.Preprocessing
		}
		wanted.classes = max(wanted.classes, description.Architecture.Classes())
		if wanted.channels = shape.Channels; description.Resize {
			wanted.resize = shape.Height
		}
	}
	return wanted, nil
}

// inputOfNetworks is inputOf for those that come from files. The classes of a head that is replaced count for nothing.
func inputOfNetworks(networks ...Network) (input, error) {
	var all, withHeads []string
	for _, n := range networks {
		if path := cmp.Or(n.Model, n.Start); path != "" {
			if all = append(all, path); !n.NewHead {
				withHeads = append(withHeads, path)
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
