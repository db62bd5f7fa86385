package examples

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// A Pairing says which clean image each of another program's examples was made of.
type Pairing struct {
	Examples inputs.DataRef `json:"examples"`
	Images   inputs.Source  `json:"images"`
	Clean    []int          `json:"clean"`    // each pair's place among Images
	Attacked []int          `json:"attacked"` // and among Examples
}

// Open returns the pairs, and the data of their clean images.
func (p Pairing) Open(ctx context.Context, o *inputs.Opener) (*inputs.Dataset, Set, error) {
	d, clean, err := o.Images(ctx, p.Images)
	file, unread := o.Dataset(ctx, p.Examples)
	if err := cmp.Or(err, unread); err != nil {
		return nil, Set{}, err
	}
	set := Set{clean.Select(p.Clean), file.Examples.Attacked.Select(p.Attacked)}
	set.Attacked.Labels = set.Clean.Labels
	return d, set, nil
}

// with returns up to limit pairs, in a limit's usual order. positions holds each example's place among the clean images.
func (p Pairing) with(clean, attacked *data.Images, positions []int, limit int) Pairing {
	order := number.Spread(len(positions), len(positions))
	if attacked.Names != nil { // An array has an order of its own.
		slices.SortFunc(order, func(a, b int) int { return positions[a] - positions[b] })
	}
	if 0 < limit && limit < len(order) {
		labels := number.At(clean.Labels, number.At(positions, order))
		order = number.At(order, (&data.Images{Labels: labels}).SampleOrder()[:limit])
	}
	p.Clean, p.Attacked = number.At(positions, order), order
	return p
}

// Pair finds the clean images of the examples in a folder, an .npz or an .npy file: those of the selection's data,
// or else the file's own. Where those can be matched or resized in several ways, [nearest] chooses.
func Pair(ctx context.Context, o *inputs.Opener, path string, s inputs.Selection, targets []inputs.ModelRef) (p Pairing, err error) {
	if p.Images, err = o.Select(s, inputs.TestPart, targets...); err != nil {
		return p, err
	}
	p.Images.Limit, p.Examples = 0, inputs.DataRef{OfExamples: true, Channels: p.Images.Channels, TrustLabels: s.TrustLabels}
	if p.Examples.Data, err = o.AddData(path); err != nil {
		return p, err
	}
	file, err := open(ctx, o, p.Examples, targets)
	if err != nil {
		return p, err
	}
	switch own := file.Examples; {
	case s.Data != "":
		return p.inData(ctx, o, file, s, targets[0])
	case own.Clean == nil || !own.Labelled:
		return p, fault.Newf("%s does not hold the clean images and their labels, as x and y; give the `data` that it was made of", path)
	case own.Clean.Shape != own.Attacked.Shape || own.Clean.Len() != own.Attacked.Len():
		return p, fault.Newf("%s: its clean images and its examples differ in shape", path)
	default:
		p.Images.DataRef = p.Examples
		return p.with(own.Clean, own.Attacked, number.Spread(own.Clean.Len(), own.Clean.Len()), s.Limit), nil
	}
}

// inData tries each way to size the data's images and to match them with a file's examples.
func (p Pairing) inData(ctx context.Context, o *inputs.Opener, file *inputs.Dataset, s inputs.Selection, target inputs.ModelRef) (_ Pairing, err error) {
	attacked := file.Examples.Attacked
	var all []candidate
	var misfit error
	for _, p.Images.DataRef = range sizings(s, p.Images.DataRef, attacked.Shape) {
		var d *inputs.Dataset
		var clean *data.Images
		if p.Images.DataRef, err = o.LabelledFor(ctx, p.Images.DataRef, target); err == nil {
			d, clean, err = o.Images(ctx, p.Images)
		}
		if ctx = progress.To(ctx, io.Discard); err == nil && clean.Shape != attacked.Shape { // The other sizes print the same notes.
			err = fault.Newf("the examples in %s are %v, and the images of %s are %v", file.Path, attacked.Shape, d.Path, clean.Shape)
		}
		if err != nil {
			misfit = cmp.Or(misfit, err)
			continue
		} else if all != nil && clean.Names == nil && all[0].unprocessed {
			break // Arrays that have the examples' size were hardly resized.
		}
		matches, err := matchings(file.Examples, clean, orders(d, clean))
		if err != nil {
			return p, fault.In(file.Path, err)
		}
		for _, positions := range matches {
			all = append(all, judge(p.with(clean, attacked, positions, s.Limit), d, clean, attacked))
		}
	}
	if all == nil {
		return p, misfit
	}
	return nearest(all), nil
}

// sizings lists the ways in which clean images may have been brought to a shape: the user's own, or else the usual ones.
func sizings(s inputs.Selection, ref inputs.DataRef, to data.Shape) (all []inputs.DataRef) {
	targets := ref.Preprocessing
	if ref.Preprocessing = (data.Preprocessing{}); s.Resize != 0 || s.Resizing != (data.Resizing{}) {
		if ref.Resize = s.Resize; s.Resize == 0 && s.Crop == 0 { // Only the filter is given.
			ref.Resize = to.Height
		}
		return []inputs.DataRef{ref}
	}
	ways := []data.Preprocessing{{}, targets}
	for _, filter := range []string{"bilinear", "bicubic"} {
		ways = append(ways, data.Preprocessing{Height: to.Height, Width: to.Width, Interpolation: filter})
		for _, share := range []float64{1, 0.95, 0.9, 0.875} {
			short := int(float64(max(to.Height, to.Width)) / share)
			ways = append(ways, data.Preprocessing{ShortSide: short, Interpolation: filter, CropHeight: to.Height, CropWidth: to.Width})
		}
	}
	for _, way := range ways {
		if ref.Resize, ref.Preprocessing = 0, way; !slices.Contains(all, ref) {
			all = append(all, ref)
		}
	}
	return all
}
