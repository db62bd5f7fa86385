package datasets

import (
	_ "embed" // for the list of classes
	"slices"
	"strings"
)

//go:embed wnids.txt
var wnids string

// ImageNet lists the WordNet IDs of ImageNet's 1,000 classes, whose labels follow the alphabet.
var ImageNet = strings.Fields(wnids)

// InImageNet reports whether every class is named by one of ImageNet's WordNet IDs.
func InImageNet(classes ...string) bool {
	return len(classes) > 0 && !slices.ContainsFunc(classes, func(class string) bool {
		_, found := slices.BinarySearch(ImageNet, class)
		return !found
	})
}
