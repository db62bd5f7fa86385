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
}

// source names the selection's images, at the size that the given model files ask for.
func (s Selection) source(usual part, models ...string) (source, error) {
	split, err := names.Find("split", cmp.Or(s.Split, string(usual)), []string{string(trainPart), string(testPart)})
	if err == nil && s.Limit < 0 {
		err = fault.Newf("the limit %d is negative", s.Limit)
	}
	if err = cmp.Or(err, checkOneInput(models...)); err == nil && s.Resize == 0 {
		s.Resize, err = storedResize(models...)
	}
	ref := dataRef{Data: s.Data, Resize: s.Resize, Channels: storedChannels(models...), Training: part(split) == trainPart, Labels: s.Labels}
	return source{dataRef: ref, Part: part(split), Limit: s.Limit}, err
}

// checkOneInput refuses model files that take different images, since resizing the data for one would turn the other away.
func checkOneInput(paths ...string) error {
	if paths = slices.Compact(slices.Sorted(slices.Values(paths))); len(paths) < 2 { // each is read whole
		return nil
	}
	first, shape := "", data.Shape{}
	for _, path := range paths {
		description, err := checkpoint.Describe(path)
		if err != nil { // TorchScript does not say, and loading reports a bad file
			continue
		}
		if takes := description.Architecture.InputShape(); first == "" {
			first, shape = path, takes
		} else if takes != shape {
			return fault.Newf("%s takes %v images and %s takes %v, but both are shown the same ones; "+
				"train or import them for one shape, as `resize` does for the size", first, shape, path, takes)
		}
	}
	return nil
}

// storedResize returns the size that the first model which asks for one wants, or 0.
func storedResize(paths ...string) (int, error) {
	for _, path := range paths {
		if checkpoint.IsScript(path) {
			continue
		}
		description, err := checkpoint.Describe(path)
		if err != nil {
			return 0, err
		}
		if description.Resize {
			return description.Architecture.InputShape().Height, nil
		}
	}
	return 0, nil
}

// storedChannels returns the channels that the first model which says so takes, or 0.
func storedChannels(paths ...string) int {
	for _, path := range paths {
		if description, err := checkpoint.Describe(path); err == nil { // loading reports a bad file
			return description.Architecture.InputShape().Channels
		}
	}
	return 0
}
