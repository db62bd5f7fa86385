package table

import (
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/advgap/advgap/internal/lists"
)

// Of returns a table with a row for each item.
func Of[T any](items []T, row func(T) Row) Table { return Table{Rows: lists.Each(items, row)} }

// Print writes the table with tabs between its columns, for a text/tabwriter. Each line starts with indent.
func (t Table) Print(w io.Writer, indent string) {
	if t.Rows == nil {
		return
	}
	for _, line := range append(t.lines("\t", OneLine, OneLine, "%s"), lists.Each(t.Foot, OneLine)...) {
		fmt.Fprintln(w, indent+line)
	}
}

// Shown is a cell that only people see, of text or a whole number.
func Shown(heading string, value any) Cell { return Plain("", heading, value) }

// Percent is a cell that shows a share as a percentage with two decimals.
func Percent(heading string, share *float64) Cell {
	return Number("", heading, share, func(v float64) string { return fmt.Sprintf("%.2f%%", 100*v) })
}

// Digits is a cell that shows so many significant digits.
func Digits(heading string, value *float64, digits int) Cell {
	return Number("", heading, value, func(v float64) string { return strconv.FormatFloat(v, 'g', digits, 64) })
}

// Power is a cell that shows the number whose logarithm is given, which no float need hold.
func Power(heading string, log10 *float64) Cell {
	return Number("", heading, log10, func(v float64) string {
		if exponent := math.Floor(v); math.Abs(exponent) > 300 && !math.IsInf(v, 0) {
			return fmt.Sprintf("%.3ge%+.0f", math.Pow(10, v-exponent), exponent)
		}
		return fmt.Sprintf("%.3g", math.Pow(10, v))
	})
}
