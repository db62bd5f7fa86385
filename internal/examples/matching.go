package examples

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/number"
)

// orders lists the ways in which the examples' program may have taken the clean images: as they are, or as advgap selects them.
func orders(d *inputs.Dataset, clean *data.Images) [][]int {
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

func matchings(examples *data.Examples, clean *data.Images, orders [][]int) (all [][]int, _ error) {
	attacked := examples.Attacked
	if attacked.Names == nil {
		if attacked.Len() > clean.Len() {
			return nil, fmt.Errorf("it has %d examples, and the data only %d images", attacked.Len(), clean.Len())
		}
		for _, order := range orders {
			if order = number.First(order, attacked.Len()); len(order) == attacked.Len() && (!examples.Labelled || slices.Equal(number.At(clean.Labels, order), attacked.Labels)) {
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

// pairingSample is the number of examples by which a pairing is judged.
const pairingSample = 8

// A candidate is a pairing, and how well a few of its pairs fit.
type candidate struct {
	Pairing
	unprocessed bool    // whether its clean images are neither resized nor cropped
	distance    float64 // the sum of their perturbations' sizes, or infinite if they cannot be read
	far         bool    // whether most are far
}

func judge(p Pairing, d *inputs.Dataset, clean, attacked *data.Images) candidate {
	c := candidate{Pairing: p, unprocessed: d.Preprocessing == data.Preprocessing{}}
	set, sample, far := Set{clean.Select(p.Clean), attacked.Select(p.Attacked)}, number.Spread(len(p.Clean), pairingSample), 0
	for _, i := range sample {
		delta, err := set.perturbation(i)
		if err != nil {
			c.distance = math.Inf(1)
			return c
		}
		if c.distance += floats.Norm(delta, 2) + floats.Norm(delta, math.Inf(1))*math.Sqrt(float64(len(delta))); isFar(delta) {
			far++
		}
	}
	c.far = 2*far > len(sample)
	return c
}

// nearest chooses among candidates, of which the plainest comes first. Some crop always comes a little
// nearer to the wrong pictures, so the nearest wins only if it is near, and clearly beats unprocessed images.
func nearest(all []candidate) Pairing {
	const clearly = 0.8
	readable := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return math.IsInf(c.distance, 1) })
	if len(readable) == 0 {
		return all[0].Pairing // Measuring it reports the fault.
	}
	byDistance := func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) }
	best := slices.MinFunc(readable, byDistance)
	if best.far {
		return readable[0].Pairing
	}
	unprocessed := slices.DeleteFunc(readable, func(c candidate) bool { return !c.unprocessed })
	if len(unprocessed) > 0 {
		if plain := slices.MinFunc(unprocessed, byDistance); best.distance > clearly*plain.distance {
			return plain.Pairing
		}
	}
	return best.Pairing
}
