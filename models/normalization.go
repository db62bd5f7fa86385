package models

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
)

// Normalization is a model's first step, (x − Mean)/Std, with a value for each
// channel. The zero value changes nothing.
type Normalization struct {
	Mean []float64 `json:"mean,omitempty"`
	Std  []float64 `json:"std,omitempty"`
}

// Check reports whether n suits images with the given number of channels.
func (n Normalization) Check(channels int) error {
	switch {
	case len(n.Mean) == 0 && len(n.Std) == 0:
	case len(n.Mean) != channels || len(n.Std) != channels:
		return fault.Newf("the normalisation has %d means and %d standard deviations, but the images have %d channels; give one of each for every channel", len(n.Mean), len(n.Std), channels)
	case slices.ContainsFunc(n.Mean, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }):
		return fault.Newf("the normalisation's means %v must be finite", n.Mean)
	case !(slices.Min(n.Std) > 0) || math.IsInf(slices.Max(n.Std), 0):
		return fault.Newf("the normalisation's standard deviations %v must be above zero", n.Std)
	}
	return nil
}

// For repeats a single mean or standard deviation for each channel.
func (n Normalization) For(channels int) Normalization {
	repeat := func(values []float64) []float64 {
		if len(values) == 1 {
			return slices.Repeat(values, channels)
		}
		return slices.Clone(values)
	}
	return Normalization{repeat(n.Mean), repeat(n.Std)}
}

// A Convention is a normalisation with a name. One value serves any number of channels.
type Convention struct {
	Name string
	Normalization
	classes int // of the only models that it is tried on, if set
}

var cifar10Mean = []float64{0.4914, 0.4822, 0.4465}

var usualConventions = []Convention{
	{Name: "none"},
	{"half", Normalization{[]float64{0.5}, []float64{0.5}}, 0},
	{"imagenet", Normalization{[]float64{0.485, 0.456, 0.406}, []float64{0.229, 0.224, 0.225}}, 0},
	{"kuangliu", Normalization{cifar10Mean, []float64{0.2023, 0.1994, 0.2010}}, 0},
	{"robust-overfitting", Normalization{cifar10Mean, []float64{0.2471, 0.2435, 0.2616}}, 0},
	{"cifar100", Normalization{[]float64{0.5071, 0.4865, 0.4409}, []float64{0.2673, 0.2564, 0.2762}}, 100},
	{"mnist", Normalization{[]float64{0.1307}, []float64{0.3081}}, 0},
	{"mnist-neyshabur", Normalization{[]float64{0.131}, []float64{0.289}}, 0},
}

// Bytes gives a model pixels from 0 to 255, as Keras's take them. It is no usual convention, since a network with no
// biases predicts the same under it as under none.
var Bytes = Convention{Name: "0-255", Normalization: Normalization{[]float64{0}, []float64{1.0 / 255}}}

// FindConvention returns the normalisation of a typed name, such as "imagenet" or "none".
func FindConvention(typed string) (Convention, error) {
	all := append(slices.Clone(usualConventions), Bytes)
	folded, known := names.Fold(typed), lists.Each(all, func(c Convention) string { return c.Name })
	if folded == "cifar" || folded == "cifar10" { // Its nearest name, cifar100, would be wrong.
		return Convention{}, fault.Newf("CIFAR-10 has no one normalisation; give `normalization` kuangliu, robust-overfitting or imagenet, " +
			"or the training code's `mean` and `std`, or `data` to try them")
	}
	otherUsers := map[string]string{"huyvnphan": "robust-overfitting", "akamaster": "imagenet"}
	name, err := names.Find("normalization", cmp.Or(otherUsers[folded], typed), known)
	return all[max(slices.Index(known, name), 0)], err
}

// UsualConventions lists those that a model of so many channels and classes may expect, "none" first.
func UsualConventions(channels, classes int) []Convention {
	return lists.Where(usualConventions, func(c Convention) bool {
		fits := len(c.Mean) == channels && cmp.Or(c.classes, classes) == classes
		return c.Name == "none" || c.Name == "half" || fits
	})
}
