package checkpoint

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A convention is a normalisation with a name. One value serves any number of channels.
type convention struct {
	name      string
	mean, std []float64
	channels  int // it is tried only on images of so many channels, if set
	classes   int // likewise
}

var cifar10Mean = []float64{0.4914, 0.4822, 0.4465}

var conventions = []convention{
	{name: "none"},
	{name: "half", mean: []float64{0.5}, std: []float64{0.5}},
	{name: "imagenet", mean: []float64{0.485, 0.456, 0.406}, std: []float64{0.229, 0.224, 0.225}, channels: 3},
	{name: "kuangliu", mean: cifar10Mean, std: []float64{0.2023, 0.1994, 0.2010}, channels: 3},
	{name: "robust-overfitting", mean: cifar10Mean, std: []float64{0.2471, 0.2435, 0.2616}, channels: 3},
	{name: "cifar100", mean: []float64{0.5071, 0.4865, 0.4409}, std: []float64{0.2673, 0.2564, 0.2762}, channels: 3, classes: 100},
	{name: "mnist", mean: []float64{0.1307}, std: []float64{0.3081}, channels: 1},
	{name: "mnist-neyshabur", mean: []float64{0.131}, std: []float64{0.289}, channels: 1},
}

// sameAs gives the other repositories that use a convention.
var sameAs = map[string]string{"huyvnphan": "robust-overfitting", "akamaster": "imagenet"}

func conventionNames(all []convention) (known []string) {
	for _, c := range all {
		known = append(known, c.name)
	}
	return known
}

// chosenConvention returns the normalisation that the options give, or nil.
func (o ImportOptions) chosenConvention() (*convention, error) {
	switch {
	case o.Normalization != "" && (o.Mean != nil || o.Std != nil):
		return nil, fault.Newf("give either `normalization`, or `mean` and `std`, not both")
	case (o.Mean == nil) != (o.Std == nil):
		return nil, fault.Newf("`mean` and `std` go together; give both")
	case onByteScale(o.Mean, o.Std):
		return nil, fault.Newf("`mean` %s and `std` %s are not in pixel units, 0 to 1; if they are on a scale of 255, divide both by 255", commas(o.Mean), commas(o.Std))
	case o.Mean != nil:
		return &convention{name: "given", mean: o.Mean, std: o.Std}, nil
	case o.Normalization == "":
		return nil, nil
	}
	typed, known := o.Normalization, conventionNames(conventions)
	if name, ok := sameAs[names.Fold(typed)]; ok {
		typed = name
	}
	if folded := names.Fold(typed); folded == "cifar" || folded == "cifar10" { // whose nearest name, cifar100, would be wrong
		return nil, fault.Newf("CIFAR-10 has no one normalisation; give `normalization` kuangliu, robust-overfitting or imagenet, " +
			"or the training code's `mean` and `std`, or `data` to try them")
	}
	name, err := names.Find("normalization", typed, known)
	if err != nil {
		return nil, err
	}
	return &conventions[slices.Index(known, name)], nil
}

// onByteScale reports whether a normalisation can only be meant for pixels from 0 to 255.
func onByteScale(mean, std []float64) bool {
	return slices.ContainsFunc(mean, func(v float64) bool { return math.Abs(v) > 1 }) || slices.ContainsFunc(std, func(v float64) bool { return v > 10 })
}

func commas(values []float64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", ",")
}

// spread gives c a value for each channel.
func (c convention) spread(channels int) models.Normalization {
	each := func(values []float64) []float64 {
		if len(values) == 1 {
			return slices.Repeat(values, channels)
		}
		return slices.Clone(values)
	}
	return models.Normalization{Mean: each(c.mean), Std: each(c.std)}
}

// normalizations returns the one normalisation that the user or the file gives,
// or else the conventions that suit a.
func (src *source) normalizations(s *torch.Session, chosen *convention, a models.Architecture) ([]convention, error) {
	channels := a.Input[0]
	if src.buffers != nil {
		stored, err := src.storedConvention(s, channels)
		if err == nil && chosen != nil && !near(chosen.spread(channels), stored.spread(channels)) {
			err = errOwnNormalization(*stored)
		}
		if err != nil {
			return nil, err
		}
		chosen = stored
	}
	if chosen == nil && src.own != nil {
		chosen = &convention{name: "stored", mean: src.own.Normalization.Mean, std: src.own.Normalization.Std}
	}
	if chosen != nil {
		return []convention{*chosen}, nil
	}
	return suitableConventions(a), nil
}

func suitableConventions(a models.Architecture) []convention {
	return conventionsFor(a.Input[0], a.Classes())
}

func conventionsFor(channels, classes int) []convention {
	return slices.DeleteFunc(slices.Clone(conventions), func(c convention) bool {
		return c.channels != 0 && c.channels != channels || c.classes != 0 && c.classes != classes
	})
}

func errOwnNormalization(own convention) error {
	return fmt.Errorf("it holds its own normalisation (mean %s, std %s), which is not the one given; leave that out", commas(own.mean), commas(own.std))
}

func (src *source) storedConvention(s *torch.Session, channels int) (*convention, error) {
	var values [2][]float64
	for i, t := range src.buffers {
		if n := number.Product(t.Shape); n != 1 && n != channels {
			return nil, errors.New("its normalisation has neither one value nor one a channel; save the model with torch.export")
		}
		for _, v := range torch.Values[float32](t.upload(s)) { // 0.4914 rather than 0.49140000343
			short, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64)
			values[i] = append(values[i], short)
		}
	}
	if onByteScale(values[0], values[1]) {
		src.notes = append(src.notes, fmt.Sprintf("its mean %s and std %s are for pixels from 0 to 255: divided both by 255", commas(values[0]), commas(values[1])))
		floats.Scale(1.0/255, values[0])
		floats.Scale(1.0/255, values[1])
	}
	return &convention{name: "stored", mean: values[0], std: values[1]}, nil
}

// near allows for buffers that were saved in half precision.
func near(a, b models.Normalization) bool {
	return slices.EqualFunc(slices.Concat(a.Mean, a.Std), slices.Concat(b.Mean, b.Std), func(x, y float64) bool { return math.Abs(x-y) < 1e-3 })
}

// NamedNormalization returns a usual normalisation, such as "imagenet" or "none", for images of so many channels.
func NamedNormalization(name string, channels int) (models.Normalization, error) {
	c, err := ImportOptions{Normalization: name}.chosenConvention()
	if err != nil || c == nil {
		return models.Normalization{}, err
	}
	n := c.spread(channels)
	return n, n.Check(channels)
}

// UsualNormalizations names those that a model of so many channels and classes may expect, "none" first.
func UsualNormalizations(channels, classes int) []string {
	return conventionNames(conventionsFor(channels, classes))
}
