package data

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// Labels says how a data set's classes are numbered. The zero value takes them as the files have them.
type Labels struct {
	// ClassOrder is "alphabetical", as torchvision numbers class folders, or
	// "numeric", in which 2 comes before 10. "" is alphabetical, with a warning where the two differ.
	// "imagenet" gives classes that are named by WordNet IDs their numbers among ImageNet's 1,000.
	ClassOrder string `json:"class_order,omitempty"`
	// LabelOffset is added to every label: 1 for a model whose class 0 is a
	// background, or -1 for labels that start at 1.
	LabelOffset int `json:"label_offset,omitempty"`
}

// renumber gives a set's classes the numbers that l asks for.
func (l Labels) renumber(s *Set, source string) error {
	if err := l.reorder(s, source); err != nil {
		return err
	}
	least := slices.Min(s.labels())
	for _, images := range s.splits() {
		least = slices.Min(append([]int{least}, images.Targets...))
	}
	switch {
	case least+l.LabelOffset < 0:
		return fault.Newf("%s has the label %d, which `label_offset` %d would make negative", source, least, l.LabelOffset)
	case len(s.Classes)+l.LabelOffset > maxClasses:
		return fault.Newf("`label_offset` %d is past the limit of %d classes", l.LabelOffset, maxClasses)
	case l.LabelOffset == 0:
		return nil
	}
	s.relabel(func(label int) int { return label + l.LabelOffset })
	if numbers := datasets.Numbered(len(s.Classes) + l.LabelOffset); slices.Equal(s.Classes, datasets.Numbered(len(s.Classes))) {
		s.Classes = numbers
	} else if l.LabelOffset < 0 {
		s.Classes = s.Classes[-l.LabelOffset:]
	} else {
		s.Classes = slices.Concat(datasets.Numbered(l.LabelOffset), s.Classes)
	}
	return nil
}

func (l Labels) reorder(s *Set, source string) error {
	numeric := slices.SortedStableFunc(slices.Values(s.Classes), names.CompareNumerically)
	if l.ClassOrder == "" {
		if slices.IsSorted(s.Classes) && !slices.Equal(numeric, s.Classes) {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: as in torchvision, labels from 0 follow the classes' alphabetical order, which is %s; "+
				"for a model that has them in the order %s, set `class_order` numeric", source, describeOrder(s.Classes, numeric), describeOrder(numeric, s.Classes)))
		}
		return nil
	}
	order, err := names.Find("class order", l.ClassOrder, []string{"alphabetical", "numeric", "imagenet"})
	if err != nil {
		return err
	}
	if !slices.IsSorted(s.Classes) {
		return fault.Newf("%s numbers its own classes, so `class_order` has no effect; it is for class folders", source)
	}
	classes := map[string][]string{"alphabetical": s.Classes, "numeric": numeric, "imagenet": slices.Clone(datasets.ImageNet)}[order]
	place := map[string]int{}
	for label, class := range classes {
		place[class] = label
	}
	if i := slices.IndexFunc(s.Classes, func(class string) bool { _, found := place[class]; return !found }); i >= 0 {
		return fault.Newf("%s has the class %q, which is none of ImageNet's WordNet IDs, such as %s", source, s.Classes[i], classes[0])
	}
	s.relabel(func(label int) int { return place[s.Classes[label]] })
	s.Classes = classes
	return nil
}

// A labelOrigin is where a set's labels come from, which tells how likely they are to start at 1.
type labelOrigin int

const (
	fromProgram    labelOrigin = iota
	fromTable                  // that does not say where they start
	fromKnownTable             // whose columns do
	fromList                   // of labels alone, which DiffAttack numbers from 1
	fromFolders
)

// firstLabelWarning is the warning for numbered labels that lack 0 and seem to start at 1, or "".
func (in *input) firstLabelWarning(s *Set) string {
	labels := slices.Sorted(slices.Values(s.labels()))
	n, used := len(labels), slices.Compact(labels)
	first, last := used[0], used[len(used)-1]
	noGap := last == len(used) && last > 1
	suggestive := map[labelOrigin]bool{
		fromProgram: noGap && n >= 2*len(used),
		fromTable:   noGap || last == 10 || last == 100 || last == 1000, // one past the last label of the usual sets
		fromList:    true,
	}
	if first == 0 || in.options.LabelOffset != 0 || !in.numbered || !suggestive[in.origin] {
		return ""
	}
	return fmt.Sprintf("its labels run from %d to %d, and are taken as they are, with 0 as the first class; "+
		"if they start at 1, give `label_offset` -1", first, last)
}

// describeOrder lists classes up to a little past the first place where another order differs.
func describeOrder(classes, other []string) string {
	const most = 12
	first := 0
	for classes[first] == other[first] {
		first++
	}
	start := max(0, first-most/2)
	end := min(len(classes), start+most)
	text := strings.Join(classes[start:end], ", ")
	if start > 0 {
		text = "…, " + text
	}
	if end < len(classes) {
		text += ", …"
	}
	return strings.Trim(strconv.Quote(text), `"`)
}

func (s *Set) labels() (all []int) {
	for _, images := range s.splits() {
		all = append(all, images.Labels...)
	}
	return all
}

func (s *Set) relabel(to func(label int) int) {
	for _, images := range s.splits() {
		for i, label := range images.Labels {
			images.Labels[i] = to(label)
		}
		for i, target := range images.Targets {
			images.Targets[i] = to(target)
		}
	}
}

func (s *Set) splits() []*Images {
	return slices.DeleteFunc([]*Images{s.Train, s.Test}, func(images *Images) bool { return images == nil })
}
