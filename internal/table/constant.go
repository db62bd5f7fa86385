package table

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/lists"
)

// Condensed returns the table for people to read: each column of settings that is the same in
// every row is left out, and said once at the foot. If no row would have a name, the columns with the given keys stay.
func (t Table) Condensed(names ...string) Table {
	if t.Rows == nil {
		return t
	}
	constant, named := map[string]bool{}, false
	for i, first := range t.Rows[0] {
		if first.format == nil {
			constant[first.Key] = !slices.ContainsFunc(t.Rows, func(row Row) bool { return row[i].Value != first.Value })
			named = named || !constant[first.Key]
		}
	}
	for _, name := range names {
		constant[name] = constant[name] && named
	}
	shared := lists.Where(t.Rows[0], func(c Cell) bool { return constant[c.Key] && c.Value != nil })
	facts := lists.Each(shared, Cell.fact)
	t.Rows = slices.Clone(t.Rows)
	for i, row := range t.Rows {
		t.Rows[i] = slices.DeleteFunc(slices.Clone(row), func(c Cell) bool { return constant[c.Key] })
	}
	if facts != nil {
		t.Foot = append([]string{strings.Join(facts, " ")}, t.Foot...)
	}
	return t
}

func (c Cell) fact() string { return c.Heading + ": " + c.Text() + "." }
