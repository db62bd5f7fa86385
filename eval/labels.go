package eval

import (
	"cmp"
	"fmt"
	"slices"
)

// Mislabelled says why clean images' labels seem not to be the model's classes, or returns "".
func (out *Outcome) Mislabelled() string {
	return cmp.Or(out.shifted(), out.swapped(), out.beyondLabels())
}

// shifted looks for labels that are all one too low or too high, as beside a background class.
func (out *Outcome) shifted() string {
	const fewestClasses = 3 // Between two, every error is a shift.
	for _, offset := range []int{1, -1} {
		images, classes := 0, map[int]bool{}
		for i, label := range out.Labels {
			if out.Predictions[i] == label+offset {
				images, classes[label] = images+1, true
			}
		}
		if len(classes) >= fewestClasses && 2*images > len(out.Labels) && images > 3*out.Correct() {
			return fmt.Sprintf("it takes %d of the %d images for the class that is %+d from their label; unless these are adversarial examples, "+
				"the data's classes are not in the model's order, and `label_offset` %[3]d may mend that", images, len(out.Labels), offset)
		}
	}
	return ""
}

// swapped looks for a class that has another's place. A weak model merges classes: it takes a
// for b, but b for b too. Where the labels are in another order, it takes b for something else.
func (out *Outcome) swapped() string {
	const enough = 10 // images of a class
	images, taken := map[int]int{}, map[[2]int]int{}
	for i, label := range out.Labels {
		images[label]++
		taken[[2]int{label, out.Predictions[i]}]++
	}
	for i, a := range out.Labels {
		b := out.Predictions[i]
		if n := taken[[2]int{a, b}]; min(images[a], images[b]) >= enough && 2*n > images[a] && 10*taken[[2]int{b, b}] < images[b] {
			return fmt.Sprintf("it takes %d of the %d images of class %d for class %d, and hardly any of class %[4]d's own; "+
				"unless these are adversarial examples, the data's classes are not in the model's order", n, images[a], a, b)
		}
	}
	return ""
}

// beyondLabels looks for a model that mostly answers with classes that the data does not have.
func (out *Outcome) beyondLabels() string {
	const enough = 10 // images
	if len(out.Labels) < enough {
		return ""
	}
	last, beyond := slices.Max(out.Labels), 0
	for _, class := range out.Predictions {
		if class > last {
			beyond++
		}
	}
	if 2*beyond <= len(out.Labels) {
		return ""
	}
	return fmt.Sprintf("it takes %d of the %d images for classes past the data's last label, %d; "+
		"unless these are adversarial examples, the data's classes are not numbered as the model's are", beyond, len(out.Labels), last)
}
