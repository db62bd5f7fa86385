package table

import (
	"errors"
	"fmt"
	"slices"
)

// ErrSplit marks a fault in a column of splits.
var ErrSplit = errors.New("write train, val or test, or rename the column if it holds no splits")

// splitWords gives the split that each cell stands for, as [fold] leaves it.
var splitWords = map[string]string{
	"train": "train", "training": "train", "trainset": "train", "trainingset": "train",
	"val": "val", "valid": "val", "validate": "val", "validation": "val", "valset": "val", "validationset": "val",
	"dev": "val", "eval": "val", "evaluation": "val", "publictest": "val",
	"test": "test", "testing": "test", "testset": "test", "privatetest": "test",
}

var (
	// splitColumns hold splits whatever their cells are, and likelySplitColumns if any cell is one.
	splitColumns       = []string{"split", "splits", "splitname", "datasplit", "datasetsplit", "traintestsplit"}
	likelySplitColumns = []string{"set", "subset", "dataset", "partition", "phase", "usage", "stage"}
	// flagColumns hold true or false, and give the split that each stands for. is_valid is fastai's.
	flagColumns = map[string]map[bool]string{
		"istrain": {true: "train", false: "test"}, "istraining": {true: "train", false: "test"},
		"istrainingimage": {true: "train", false: "test"}, "istest": {true: "test", false: "train"},
		"isvalid": {true: "val", false: "train"}, "isval": {true: "val", false: "train"},
	}
	flags = map[string]bool{"true": true, "1": true, "yes": true, "false": false, "0": false, "no": false}
)

// MayHoldSplits reports whether a column's name is one that splits go under.
func MayHoldSplits(name string) bool {
	name = fold(name)
	return slices.Contains(splitColumns, name) || slices.Contains(likelySplitColumns, name) || flagColumns[name] != nil
}

// A Column is a name and a cell for each row.
type Column struct {
	Name  string
	Cells []string
}

// Splits returns "train", "val" or "test" for each row, or nil if no column holds splits. where names a row in messages.
func Splits(columns []Column, where func(row int) string) (found []string, _ error) {
	if i := slices.IndexFunc(columns, func(c Column) bool { return fold(c.Name) == "split" }); i >= 0 {
		columns = columns[i : i+1]
	}
	var name string
	for _, c := range columns {
		splits := c.splits()
		if unknown := slices.Index(splits, ""); unknown >= 0 {
			return nil, fmt.Errorf("%s has %.40q in the column %s, which is no split; %w", where(unknown), c.Cells[unknown], c.Name, ErrSplit)
		} else if found != nil && splits != nil && !slices.Equal(found, splits) {
			return nil, twoColumns{name, c.Name}
		} else if splits != nil {
			found, name = splits, c.Name
		}
	}
	return found, nil
}

type twoColumns [2]string

func (c twoColumns) Error() string {
	return fmt.Sprintf("the columns %s and %s give different splits; call the one that is meant split", c[0], c[1])
}

func (twoColumns) Unwrap() error { return ErrSplit }

// splits returns each cell's split, or "" where it has none, if the column is one of splits.
func (c Column) splits() []string {
	name, splits := fold(c.Name), make([]string, len(c.Cells))
	for i, cell := range c.Cells {
		if flag, isFlag := flags[fold(cell)]; isFlag {
			splits[i] = flagColumns[name][flag]
		} else {
			splits[i] = splitWords[fold(cell)]
		}
	}
	has := func(split string) bool { return slices.Contains(splits, split) }
	heldOut := has("val") || has("test")
	switch {
	case slices.Contains(splitColumns, name),
		slices.Contains(likelySplitColumns, name) && (has("train") || heldOut),
		has("train") && heldOut && (flagColumns[name] != nil || !has("")):
		return splits
	}
	return nil
}
