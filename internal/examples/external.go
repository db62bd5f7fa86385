package examples

import (
	"archive/zip"
	"context"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/checkpoint"
)

// neverResized is the advice on examples of a wrong size. Resizing would change their perturbations.
const neverResized = "examples are measured against their clean images as they are, so make them all at one size"

// open opens another program's examples, and checks that the targets take them.
// That comes before any pairing, which would bring the data to their size and then blame it.
func open(ctx context.Context, o *inputs.Opener, ref inputs.DataRef, targets []inputs.ModelRef) (*inputs.Dataset, error) {
	d, err := o.Dataset(ctx, ref)
	if err != nil {
		return nil, explainExamples(o.Files.Locate(ref.Data), err)
	}
	attacked := d.Examples.Attacked
	for _, i := range number.Spread(attacked.Len(), pairingSample) { // The shape is that of the first file, which may be the odd one.
		if _, err := attacked.At(i); err != nil {
			return nil, withoutResizing(err)
		}
	}
	for _, target := range targets {
		if description, _ := o.Describe(target); description.Access < checkpoint.Graph { // It does not say what it takes, so it is tried.
			err = fault.In(d.Path, o.Session.Scope(func() error { _, err := o.Open(target, attacked.Shape); return err }))
		} else if takes := description.Architecture.InputShape(); takes.Channels != attacked.Shape.Channels {
			err = fault.Newf("the examples in %s are %v, but %s takes %v images; check that they were made for such a model",
				d.Path, attacked.Shape, o.Files.Locate(target.File), takes)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// withoutResizing replaces the advice that suits a data set's images, in an error from reading examples.
func withoutResizing(err error) error {
	if err == nil {
		return nil
	}
	if cause, _, advised := strings.Cut(err.Error(), "; give `resize`"); advised {
		return fault.Newf("%s; %s", cause, neverResized)
	}
	return err
}

// explainExamples prefers the likelier cause of a failure to open examples.
func explainExamples(file string, err error) error {
	if isTorchSave(file) {
		return fault.Newf("%s is a file of torch.save, and examples are not read from those; "+
			`save them with numpy.savez("adv.npz", x_adv=x_adv.detach().cpu().numpy())`, file)
	}
	arrays, other := npz.OpenFile(file)
	if other == nil && !slices.ContainsFunc(slices.Collect(maps.Values(arrays)), func(a *npz.Stored) bool { return len(a.Shape) >= 3 }) {
		return fault.Newf("%s holds no array of images; save the examples with numpy.savez, as x_adv of the shape N×C×H×W", file)
	}
	return withoutResizing(err)
}

// isTorchSave knows both of torch.save's formats by their content, as the files have many endings.
func isTorchSave(file string) bool {
	if archive, err := zip.OpenReader(file); err == nil {
		defer archive.Close()
		return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return path.Base(f.Name) == "data.pkl" })
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	const magic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19" // The older format starts with this number, pickled.
	start, _ := io.ReadAll(io.LimitReader(f, 32))
	return strings.Contains(string(start), magic)
}
