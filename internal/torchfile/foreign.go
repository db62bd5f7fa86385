package torchfile

import (
	"archive/zip"
	"errors"
	"path"
	"slices"
)

// foreignArchives are the other zip files that come in place of a checkpoint, each known by a member's name.
var foreignArchives = []struct{ pattern, advice string }{
	{"serialized_exported_program.json",
		"this is a program of an early torch.export; export it again with PyTorch 2.10 or later"},
	{"*.npy",
		"this is NumPy's .npz, not a model; if it holds images, give it as the data, or to advgap data describe; " +
			"if it holds weights, save them as a state dict with torch.save"},
	{"model.weights.h5",
		"this is a Keras model, and advgap reads PyTorch's; copy its weights into a state dict, and save that with torch.save"},
}

// explainForeign says what to do with an archive that torch.save did not write.
func explainForeign(archive *zip.Reader) error {
	for _, kind := range foreignArchives {
		matches := func(f *zip.File) bool { matched, _ := path.Match(kind.pattern, f.Name); return matched }
		if slices.ContainsFunc(archive.File, matches) {
			return errors.New(kind.advice)
		}
	}
	return errors.New("this zip archive was not written by torch.save (it has no data.pkl); if it holds a checkpoint, unzip it first")
}
