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

	"github.com/advgap/advgap/attacks"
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
	order           []int // each example's place in its file or folder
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
		return strconv.Itoa(p.order[i])
	}
	return p.attacked.Names[i]
}

// pairUp finds the examples' clean images. Where those can be matched or resized in several ways, [nearest] chooses.
func (e Evaluation) pairUp(ctx context.Context, w *worker, file string) (best pairing, err error) {
	src, err := e.source(testPart, e.Reading, e.Targets...)
	if err != nil {
		return best, err
	}
	targets := e.job(e.Targets, attacks.Settings{}).models()
	examples, err := w.openExamples(ctx, file, src.Channels, targets)
	switch {
	case err != nil:
		return best, err
	case e.Data == "" && (examples.Clean == nil || !examples.Labelled):
		return best, fault.Newf("%s does not hold the clean images and their labels, as x and y; give the `data` that it was made of", file)
	case e.Data == "" && (examples.Clean.Shape != examples.Attacked.Shape || examples.Clean.Len() != examples.Attacked.Len()):
		return best, fault.Newf("%s: its clean images and its examples differ in shape", file)
	case e.Data == "":
		set := &data.Set{Test: examples.Clean, Classes: datasets.Numbered(slices.Max(examples.Clean.Labels) + 1)}
		d := &dataset{Set: set, path: file, trusted: e.TrustLabels}
		return paired(d, examples.Clean, examples.Attacked, number.Spread(examples.Clean.Len(), examples.Clean.Len()), e.Limit), nil
	}
	shape, said := examples.Attacked.Shape, ctx
	var all []candidate
	var misfit error
	for _, src.dataRef = range e.sizings(src.dataRef, shape) {
		src.Limit = 0
		var d *dataset
		var clean *data.Images
		if src.dataRef, err = w.labelledFor(said, src.dataRef, targets[0]); err == nil {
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
		orders, err := matchings(examples, clean, d.orders(clean))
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

// orders lists the ways in which the examples' program may have taken the clean images: as they are, or as advgap selects them.
func (d *dataset) orders(clean *data.Images) [][]int {
	all := [][]int{number.Spread(clean.Len(), clean.Len())}
	if clean.Grouped() {
		all = append(all, clean.SampleOrder())
	}
	if d.Unsplit && d.Train == nil {
		heldOut, _ := clean.HoldOut()
		all = append(all, heldOut)
	}
	return all
}

// matchings lists the ways to give each example a clean image's position: by its place in one of the orders, or by its file's name.
func matchings(examples *data.Examples, clean *data.Images, orders [][]int) (all [][]int, _ error) {
	attacked := examples.Attacked
	if attacked.Names == nil {
		if attacked.Len() > clean.Len() {
			return nil, fmt.Errorf("it has %d examples, and the data only %d images", attacked.Len(), clean.Len())
		}
		for _, order := range orders {
			if order = first(order, attacked.Len()); len(order) == attacked.Len() && (!examples.Labelled || slices.Equal(at(clean.Labels, order), attacked.Labels)) {
				all = append(all, order)
			}
		}
		for i := 0; all == nil; i++ {
			if attacked.Labels[i] != clean.Labels[i] {
				return nil, fmt.Errorf("its example %d has the label %d, and the data's image %d; give the data in the examples' order", i, attacked.Labels[i], clean.Labels[i])
			}
		}
		return all, nil
	}
	whole := func(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }
	base := func(name string) string { return whole(path.Base(name)) }
	finders := []func(string) int{finder(clean.Names, whole), finder(clean.Names, base)}
	for _, order := range orders {
		finders = append(finders, func(name string) int { // by position, as advgap names the images that it saves
			if i, err := strconv.Atoi(base(name)); err == nil && 0 <= i && i < len(order) {
				return order[i]
			}
			return -1
		})
	}
	var unmatched []string
	for _, find := range finders {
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

// paired returns so many pairs, as a limit takes them. positions holds each example's place in the data.
func paired(d *dataset, clean, attacked *data.Images, positions []int, limit int) pairing {
	order := number.Spread(len(positions), len(positions))
	if attacked.Names != nil { // An array has an order of its own.
		slices.SortFunc(order, func(a, b int) int { return positions[a] - positions[b] })
	}
	if 0 < limit && limit < len(order) {
		order = at(order, (&data.Images{Labels: at(clean.Labels, at(positions, order))}).SampleOrder()[:limit])
	}
	p := pairing{data: d, clean: clean.Select(at(positions, order)), attacked: attacked.Select(order), order: order}
	p.attacked.Labels = p.clean.Labels
	return p
}
