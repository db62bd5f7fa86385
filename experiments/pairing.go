package experiments

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// A pairing is some examples, each beside the clean image that it was made of.
type pairing struct {
	data            *dataset
	clean, attacked *data.Images
}

func (p pairing) perturbation(i int) ([]float64, error) {
	clean, err := p.clean.At(i)
	attacked, other := p.attacked.At(i)
	if err := cmp.Or(err, withoutResizing(other)); err != nil {
		return nil, err
	}
	delta := number.Convert[float64](attacked)
	floats.Sub(delta, number.Convert[float64](clean))
	return delta, nil
}

func (p pairing) name(i int) string {
	if p.attacked.Names == nil {
		return strconv.Itoa(i)
	}
	return p.attacked.Names[i]
}

// pairUp finds the examples' clean images. Where those can be matched or resized in several ways, [nearest] chooses.
func (e Evaluation) pairUp(ctx context.Context, w *worker, file string) (best pairing, err error) {
	src, err := e.source(testPart, e.Targets...)
	if err != nil {
		return best, err
	}
	examples, err := w.openExamples(ctx, file, src.Channels, e.Targets)
	switch {
	case err != nil:
		return best, err
	case e.Data == "" && (examples.Clean == nil || !examples.Labelled):
		return best, fault.Newf("%s does not hold the clean images and their labels, as x and y; give the `data` that it was made of", file)
	case e.Data == "" && (examples.Clean.Shape != examples.Attacked.Shape || examples.Clean.Len() != examples.Attacked.Len()):
		return best, fault.Newf("%s: its clean images and its examples differ in shape", file)
	case e.Data == "":
		set := &data.Set{Test: examples.Clean, Classes: datasets.Numbered(slices.Max(examples.Clean.Labels) + 1)}
		return pairing{&dataset{Set: set, path: file}, examples.Clean.First(e.Limit), examples.Attacked.First(e.Limit)}, nil
	}
	shape, said := examples.Attacked.Shape, ctx
	var all []candidate
	var misfit error
	for _, src.dataRef = range e.sizings(src.dataRef, shape) {
		src.Limit = 0
		var d *dataset
		var clean *data.Images
		if src.dataRef, err = w.labelledFor(said, src.dataRef, e.Targets[0]); err == nil {
			d, clean, err = w.images(said, src)
		}
		if said = progress.To(ctx, io.Discard); err == nil && clean.Shape != shape {
			err = fault.Newf("the examples in %s are %v, and the images of %s are %v", file, shape, d.path, clean.Shape)
		}
		if err != nil {
			misfit = cmp.Or(misfit, err)
			continue
		} else if all != nil && all[0].clean.Names == nil && all[0].data.Preprocessing == (data.Preprocessing{}) {
			break // Arrays that have the examples' size were hardly resized.
		}
		orders, err := matchings(examples, clean)
		if err != nil {
			return best, fault.In(file, err)
		}
		for _, order := range orders {
			all = append(all, paired(d, clean, examples.Attacked, order, e.Limit).judged())
		}
	}
	if all == nil {
		return best, misfit
	}
	if best = nearest(all); examples.Clean != nil {
		err = w.noteOwnImages(ctx, file, examples.Clean, best)
	}
	return best, err
}

// sizings lists the ways in which clean images may have been brought to a shape: the user's own, or else the usual ones.
func (e Evaluation) sizings(ref dataRef, to data.Shape) (all []dataRef) {
	targets := ref.Preprocessing
	if ref.Preprocessing = (data.Preprocessing{}); e.Resize != 0 || e.Resizing != (data.Resizing{}) {
		if ref.Resize = e.Resize; e.Resize == 0 && e.Crop == 0 { // Only the filter is given.
			ref.Resize = to.Height
		}
		return []dataRef{ref}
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

// matchings lists the ways to give each example a clean image's position: by its order in an array, or by its file's name.
func matchings(examples *data.Examples, clean *data.Images) (all [][]int, _ error) {
	attacked := examples.Attacked
	if attacked.Names == nil {
		if attacked.Len() > clean.Len() {
			return nil, fmt.Errorf("it has %d examples, and the data only %d images", attacked.Len(), clean.Len())
		}
		order := make([]int, attacked.Len())
		for i := range order {
			if order[i] = i; examples.Labelled && attacked.Labels[i] != clean.Labels[i] {
				return nil, fmt.Errorf("its example %d has the label %d, and the data's image %d; give the data in the examples' order", i, attacked.Labels[i], clean.Labels[i])
			}
		}
		return [][]int{order}, nil
	}
	whole := func(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
	base := func(name string) string { return whole(path.Base(name)) }
	byPosition := func(name string) int { // as advgap names the images that it saves
		i, err := strconv.Atoi(base(name))
		if err != nil || i >= clean.Len() {
			return -1
		}
		return i
	}
	var unmatched []string
	for _, find := range []func(string) int{finder(clean.Names, whole), finder(clean.Names, base), byPosition} {
		order, taken := make([]int, attacked.Len()), map[int]bool{-1: true}
		var missing []string
		for i, name := range attacked.Names {
			if order[i] = max(find(name), -1); taken[order[i]] {
				missing = append(missing, name)
			}
			taken[order[i]] = true
		}
		if missing == nil {
			all = append(all, order)
		} else if unmatched == nil || len(missing) < len(unmatched) {
			unmatched = missing
		}
	}
	if all == nil {
		return nil, fmt.Errorf("%d of its %d files, such as %s, match no one image of the data; name each as its clean image, or by that image's position from 0",
			len(unmatched), attacked.Len(), unmatched[0])
	}
	return all, nil
}

// finder returns a function that gives the position of the only name with the same key, or −1.
func finder(names []string, key func(string) string) func(string) int {
	places := map[string]int{}
	for i, name := range names {
		if places[key(name)] == 0 {
			places[key(name)] = i + 1
		} else {
			places[key(name)] = -1
		}
	}
	return func(name string) int { return places[key(name)] - 1 }
}

// paired returns the first so many pairs, in the data's order. positions holds each example's place in it.
func paired(d *dataset, clean, attacked *data.Images, positions []int, limit int) pairing {
	order := make([]int, len(positions))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return positions[a] - positions[b] })
	p := pairing{d, clean.Select(slices.Sorted(slices.Values(positions))).First(limit), attacked.Select(order).First(limit)}
	p.attacked.Labels = p.clean.Labels
	return p
}
