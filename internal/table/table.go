// Package table writes one table for a terminal, a spreadsheet, Markdown and
// LaTeX. Whatever a cell's text is, it stays text.
package table

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/advgap/advgap/internal/lists"
)

// Undefined is shown for a number that there is none of.
const Undefined = "–"

// A Table is rows that all have the same columns.
type Table struct {
	Title  string
	Notes  []string
	Rows   []Row
	Rules  []int    // the rows that begin a group
	Panels []string // the keys of settings that LaTeX writes over each run of rows that shares them, and not in columns
	Foot   []string // short lines without which the rows cannot be read, so that even a bare tabular has them
}

// A Row is a cell for each column.
type Row []Cell

// A Cell is a value, with the names of its column.
type Cell struct {
	Key, Heading string // for programs, and for people
	Value        any    // a string, a bool, an int, a float64, or nil if undefined
	Interval     *[2]float64
	Bold         bool
	mark         string               // what a star after the value means, as a key for programs; "" if there is none
	format       func(float64) string // nil unless the column holds measurements
}

// Plain is a cell that holds a string, a bool or an int.
func Plain(key, heading string, value any) Cell {
	return Cell{Key: key, Heading: heading, Value: value}
}

// Number is a cell that people see through format, and programs in full.
func Number(key, heading string, value *float64, format func(float64) string) Cell {
	c := Cell{Key: key, Heading: heading, format: format}
	if value != nil {
		c.Value = *value
	}
	return c
}

// Within returns the cell with an interval, low then high.
func (c Cell) Within(interval *[2]float64) Cell {
	c.Interval = interval
	return c
}

// Marked returns the cell with a star after its value, if marked. Programs get a column KEY_what.
func (c Cell) Marked(what string, marked bool) Cell {
	if marked {
		c.mark = what
	}
	return c
}

// Numeric reports whether the cell is aligned as a number.
func (c Cell) Numeric() bool {
	_, whole := c.Value.(int)
	return whole || c.format != nil
}

// Text is the value as people see it.
func (c Cell) Text() string {
	switch value := c.Value.(type) {
	case nil:
		return Undefined
	case float64:
		if c.mark != "" {
			return c.format(value) + "*"
		}
		return c.format(value)
	}
	return OneLine(fmt.Sprint(c.Value))
}

// Range is the interval as people see it, or "".
func (c Cell) Range() string {
	if c.Interval == nil {
		return ""
	}
	end := func(i int) string { return strings.TrimSuffix(c.format(c.Interval[i]), "%") } // The value has the unit.
	return "[" + end(0) + ", " + end(1) + "]"
}

// OneLine replaces line breaks, tabs and a terminal's control characters by spaces.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, text)
}

// lines joins the headings, and then each row, into one line each.
func (t Table) lines(separator string, escape, number func(string) string, bold string) []string {
	headings := lists.Each(t.Rows[0], func(c Cell) string { return escape(OneLine(c.Heading)) })
	lines := []string{strings.Join(headings, separator)}
	for _, row := range t.Rows {
		cells := make([]string, len(row))
		for i, c := range row {
			if cells[i] = escape(c.Text()); c.Numeric() {
				cells[i] = number(c.Text())
			}
			if c.Bold {
				cells[i] = fmt.Sprintf(bold, cells[i])
			}
			if c.Interval != nil {
				cells[i] += " " + number(c.Range())
			}
		}
		lines = append(lines, strings.Join(cells, separator))
	}
	return lines
}

// Records returns each row's values by key.
func (t Table) Records() []map[string]any {
	records := make([]map[string]any, len(t.Rows))
	for i, row := range t.Rows {
		records[i] = map[string]any{}
		for _, c := range row {
			records[i][c.Key] = c.Value
		}
	}
	return records
}

// CSV writes numbers in full, and leaves an undefined one empty. A column with intervals is followed
// by KEY_low and KEY_high. Such a name gains an underscore for as long as another column has it.
func (t Table) CSV(w io.Writer) error {
	records, taken := make([][]string, 1+len(t.Rows)), map[string]bool{}
	for _, c := range t.Rows[0] {
		taken[c.Key] = true
	}
	for column, first := range t.Rows[0] {
		add := func(key string, value func(Cell) any) {
			records[0] = append(records[0], field(key))
			for i, row := range t.Rows {
				records[i+1] = append(records[i+1], field(value(row[column])))
			}
		}
		derived := func(suffix string) string {
			for taken[first.Key+"_"+suffix] {
				suffix = "_" + suffix
			}
			taken[first.Key+"_"+suffix] = true
			return first.Key + "_" + suffix
		}
		add(first.Key, func(c Cell) any { return c.Value })
		if slices.ContainsFunc(t.Rows, func(row Row) bool { return row[column].Interval != nil }) {
			for end, suffix := range []string{"low", "high"} {
				add(derived(suffix), func(c Cell) any {
					if c.Interval == nil {
						return nil
					}
					return c.Interval[end]
				})
			}
		}
		if i := slices.IndexFunc(t.Rows, func(row Row) bool { return row[column].mark != "" }); i >= 0 {
			add(derived(t.Rows[i][column].mark), func(c Cell) any { return c.mark != "" })
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

func field(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 64)
	case string:
		if strings.IndexAny(strings.TrimSpace(value), "=+-@") == 0 {
			return "'" + value // or a spreadsheet would run it as a formula
		}
	}
	return fmt.Sprint(value)
}

// String is [Cell.Text].
func (c Cell) String() string { return c.Text() }
