// Package table reads a table of image files and their labels, as people type it or save it from a spreadsheet.
package table

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/advgap/advgap/internal/lists"
)

// The names of each column, in order of preference, as [fold] leaves them.
var (
	fileColumns   = []string{"filename", "file", "filepath", "path", "imagepath", "imagename", "imagefile", "image", "img", "imageid", "name", "id"}
	labelColumns  = []string{"truelabel", "label", "labels", "labelid", "classid", "classindex", "class", "classname", "category", "wnid", "y", "target"}
	targetColumns = []string{"targetedlabel", "targetlabel", "targetclass"}
)

// A Table lists images.
type Table struct {
	Header []string // in lower case, with only letters and digits; nil if there is none
	Rows   []Row
	// A list has files alone, whose folders are their classes, or labels alone, in the order of the files.
	HasFiles, HasLabels bool
}

// A Row is one image. A field is "" if the table has no such column, and so is the Label of an unlabelled test image.
type Row struct {
	Line                int
	File, Label, Target string
	Split               string // train, val or test
}

type record struct {
	line  int
	cells []string
}

// Read reads UTF-8, or the UTF-16 that a byte order mark announces. A table with no header has files,
// which isFile recognises, in its first column and labels in its second, or else is a list of either.
func Read(content []byte, isFile func(name string) bool) (*Table, error) {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	const titleRows = 20 // that may come before the header
	for _, separator := range separators {
		start := records(text, separator, titleRows)
		for i, r := range start {
			if at := columnsOf(r.cells); at.file >= 0 && at.label >= 0 && (separator != ' ' || i == 0) {
				return fill(r.cells, at, records(text, separator, len(text))[i+1:])
			}
		}
		if len(start) > 0 && len(start[0].cells) > 1 && isFile(start[0].cells[0]) && !isFile(start[0].cells[1]) {
			body := records(text, separator, len(text))
			return fill(nil, unnamedColumns(body), body)
		}
	}
	for _, separator := range separators[:len(separators)-1] { // A space in a list is part of a file's name.
		if header, at, body := asList(records(text, separator, len(text)), isFile); body != nil {
			return fill(header, at, body)
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return nil, fmt.Errorf("it needs a header that names the columns of files and labels, such as filename,label, and begins %.60q", first)
}

const separators = ",;\t| "

// columns says where a table has each, or has -1.
type columns struct{ file, label, target int }

func columnsOf(header []string) columns {
	return columns{column(header, fileColumns), column(header, labelColumns), column(header, targetColumns)}
}

// unnamedColumns takes the labels from the second column, or from any third if the second holds splits.
func unnamedColumns(body []record) columns {
	switch list := (columns{0, -1, -1}); {
	case otherColumns(nil, list, body, 2)[0].splits() == nil:
		return columns{0, 1, -1}
	case len(body[0].cells) > 2:
		return columns{0, 2, -1}
	default:
		return list
	}
}

// asList finds a list of numbers or of CLASS/file, or returns no body. Under a header it may have a column
// of splits and pandas' nameless index, but no other, which might hold the labels under an unknown name.
func asList(all []record, isFile func(string) bool) (header []string, at columns, body []record) {
	if len(all) == 0 {
		return nil, at, nil
	}
	if at = columnsOf(all[0].cells); at.file >= 0 || at.label >= 0 {
		header, all = all[0].cells, all[1:]
	}
	for i, name := range header {
		if i != at.file && i != at.label && name != "" && !MayHoldSplits(name) {
			return nil, at, nil
		}
	}
	place := max(at.file, at.label, 0)
	if len(all) == 0 || place >= len(all[0].cells) || header == nil && len(all[0].cells) > 1 {
		return nil, at, nil
	}
	first := all[0].cells[place]
	if _, isNumber := number(first); isNumber && at.file < 0 {
		return header, columns{-1, place, -1}, all
	} else if at.label < 0 && (isFile(first) || strings.Contains(first, "/") && !strings.ContainsAny(first, separators)) {
		return header, columns{place, -1, -1}, all
	}
	return nil, at, nil
}

// records returns the first rows that are not blank, with no space around their cells and no empty cells at their ends.
func records(text string, separator rune, most int) (all []record) {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	for len(all) < most {
		cells, err := r.Read()
		if err != nil { // With lazy quotes, only the end is one.
			break
		}
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if line, _ := r.FieldPos(0); len(cells) > 0 {
			all = append(all, record{line, cells})
		}
	}
	return all
}

// fold leaves a cell's letters and digits, in lower case.
func fold(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, cell)
}

func column(header, names []string) int {
	for _, name := range names {
		if i := slices.IndexFunc(header, func(cell string) bool { return fold(cell) == name }); i >= 0 {
			return i
		}
	}
	return -1
}

func (r record) cell(i int) string {
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

func fill(header []string, at columns, body []record) (*Table, error) {
	if len(body) == 0 {
		return nil, errors.New("it lists no images")
	}
	t, width := &Table{HasFiles: at.file >= 0, HasLabels: at.label >= 0}, cmp.Or(len(header), len(body[0].cells))
	t.Header = lists.Each(header, fold)
	for i, name := range t.Header {
		if (at.has(i) || name == "split") && slices.Contains(t.Header[i+1:], name) {
			return nil, fmt.Errorf("two columns are called %s; keep one", name)
		}
	}
	for _, r := range body {
		if len(r.cells) > width {
			return nil, fmt.Errorf("line %d has %d cells, and the table %d columns; put quotes around a cell that holds the separator", r.line, len(r.cells), width)
		}
		t.Rows = append(t.Rows, Row{Line: r.line, File: r.cell(at.file), Label: r.cell(at.label), Target: r.cell(at.target)})
	}
	splits, err := Splits(otherColumns(header, at, body, width), func(row int) string { return fmt.Sprint("line ", body[row].line) })
	if err != nil {
		return nil, err
	}
	for i, split := range splits {
		t.Rows[i].Split = split
	}
	return t, t.check(at)
}

func (at columns) has(i int) bool { return i == at.file || i == at.label || i == at.target }

// otherColumns returns those that hold neither files nor classes, of which one may be called "train".
func otherColumns(header []string, at columns, body []record, width int) (others []Column) {
	for i := range width {
		c := Column{Name: cmp.Or(record{cells: header}.cell(i), strconv.Itoa(i+1))}
		if at.has(i) || slices.Contains(labelColumns, fold(c.Name)) {
			continue
		}
		c.Cells = lists.Each(body, func(r record) string { return r.cell(i) })
		others = append(others, c)
	}
	return others
}

// check refuses empty cells, except in a test split that has no labels at all, as a competition's has none.
func (t *Table) check(at columns) error {
	testIsLabelled := slices.ContainsFunc(t.Rows, func(row Row) bool {
		value, _ := number(row.Label)
		return row.Split == "test" && row.Label != "" && value != -1 && !missing.MatchString(row.Label)
	})
	for i, row := range t.Rows {
		if t.HasLabels && row.Split == "test" && !testIsLabelled {
			t.Rows[i].Label = ""
			continue
		}
		for _, c := range []struct {
			at         int
			what, cell string
		}{{at.file, "file", row.File}, {at.label, "label", row.Label}, {at.target, "target", row.Target}} {
			if c.at >= 0 && c.cell == "" {
				return fmt.Errorf("line %d has no %s; fill it in, or remove the line", row.Line, c.what)
			} else if strings.ContainsRune(c.cell, unicode.ReplacementChar) {
				return fmt.Errorf("line %d is not UTF-8; save the table as CSV UTF-8", row.Line)
			}
		}
	}
	return nil
}
