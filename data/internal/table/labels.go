package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// thousands matches a number such as 1.000, which is 1 in some countries and 1000 in others.
var thousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

func number(cell string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// Classes returns the labels' names in alphabetical order, or nil if the labels are numbers.
func (t *Table) Classes() ([]string, error) {
	_, numbered := number(t.Rows[0].Label)
	var classes []string
	spellings := map[string]Row{}
	for _, row := range t.Rows {
		if _, isNumber := number(row.Label); isNumber != numbered {
			return nil, fmt.Errorf("line %d has the label %q, and line %d has %q; give all labels as numbers, or all as names", row.Line, row.Label, t.Rows[0].Line, t.Rows[0].Label)
		}
		switch other, seen := spellings[strings.ToLower(row.Label)]; {
		case numbered:
		case !seen:
			spellings[strings.ToLower(row.Label)], classes = row, append(classes, row.Label)
		case other.Label != row.Label:
			return nil, fmt.Errorf("line %d has the label %q, and line %d has %q; spell a class in one way", row.Line, row.Label, other.Line, other.Label)
		}
	}
	slices.Sort(classes)
	return classes, nil
}

// Label reads a cell that names one of some sorted classes or, if those are nil, holds a whole number from least to most.
func Label(cell string, classes []string, least, most int) (int, error) {
	if classes != nil {
		label, found := slices.BinarySearch(classes, cell)
		if !found {
			return 0, fmt.Errorf("there is no class %q", cell)
		}
		return label, nil
	}
	value, isNumber := number(cell)
	if thousands.MatchString(cell) {
		return 0, fmt.Errorf("the label %s may have a decimal point or a separator of thousands; write only its digits", cell)
	} else if !isNumber || value != math.Trunc(value) || value < float64(least) || value > float64(most) {
		return 0, fmt.Errorf("the label %s is out of range; labels are whole numbers from %d to %d", cell, least, most)
	}
	return int(value), nil
}
