package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// thousands matches a number such as 1.000, which is 1 in some countries and 1000 in others.
var thousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)

// missing matches what people and spreadsheets write where there is no label. As a class, it would renumber the others.
var missing = regexp.MustCompile(`(?i)^(#?n/a|nan|#(ref|value|div/0)!|#name\?)$`)

// spelling is the same for two names that a reader would take for one.
func spelling(name string) string {
	return strings.TrimRight(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(name))), " "), ".")
}

func number(cell string) (float64, bool) {
	value, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// Classes returns the labels' names in alphabetical order, or nil if the labels are numbers.
func (t *Table) Classes() ([]string, error) {
	rows := slices.DeleteFunc(slices.Clone(t.Rows), func(row Row) bool { return row.Label == "" })
	if len(rows) == 0 {
		return nil, nil
	}
	_, numbered := number(rows[0].Label)
	var classes []string
	spellings := map[string]Row{}
	for _, row := range rows {
		if _, isNumber := number(row.Label); isNumber != numbered {
			return nil, fmt.Errorf("line %d has the label %q, and line %d has %q; give all labels as numbers, or all as names", row.Line, row.Label, rows[0].Line, rows[0].Label)
		}
		switch other, seen := spellings[spelling(row.Label)]; {
		case numbered:
		case missing.MatchString(row.Label):
			return nil, fmt.Errorf("line %d has the label %q, which stands for none; fill it in, or remove the line", row.Line, row.Label)
		case !seen:
			spellings[spelling(row.Label)], classes = row, append(classes, row.Label)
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
