package data

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/progress"
)

// rowSplit decides a row's split from its file's name and its own cell; either may be "".
// The cell wins, unless the set has files for several splits and it would move a held-out row.
func rowSplit(ofFile, ofCell string, severalSplits bool) (string, error) {
	switch {
	case !severalSplits || ofFile == "train":
		return cmp.Or(ofCell, ofFile), nil
	case ofCell == "train":
		return "", fmt.Errorf("its column of splits says train, and the file's name says %s; "+
			"remove the column, or keep the rows in one file", ofFile)
	}
	return ofFile, nil
}

// chooseRows returns the positions of a table's training rows and of its test rows, given each row's split or "".
// As with folders, the validation rows are the test split if there is none, or if it has no labels.
func chooseRows(ctx context.Context, source string, splits []string, isLabelled func(row int) bool) [2][]int {
	in, testIsLabelled := map[string][]int{}, false
	for row, split := range splits {
		in[split], testIsLabelled = append(in[split], row), testIsLabelled || split == "test" && isLabelled(row)
	}
	train, val, test := in["train"], in["val"], in["test"]
	switch {
	case test == nil:
		test = slices.Concat(val, in[""])
	case !testIsLabelled && val != nil:
		progress.Printf(ctx, "%s: the test split has no labels, so the %d images of the validation split are used in its place",
			source, len(val))
		test = val
	case !testIsLabelled && train != nil:
		progress.Printf(ctx, "%s: the test split has no labels, so it is left out", source)
		test = nil
	case val != nil:
		progress.Printf(ctx, "%s: leaving out the %d images of the validation split, as there is a test split", source, len(val))
	}
	return [2][]int{train, test}
}
