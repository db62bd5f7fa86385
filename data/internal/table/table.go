// Package table reads a table of image files and their labels, as people type it or save it from a spreadsheet.
package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
}

// A Row is one image. Target is "" if the table has no such column.
type Row struct {
	Line                int
	File, Label, Target string
}

type record struct {
	line  int
	cells []string
}

// Read reads UTF-8, or the UTF-16 that a byte order mark announces. A table with no header has files,
// which isFile recognises, in its first column and labels in its second.
func Read(content []byte, isFile func(name string) bool) (*Table, error) {
	decoded, _, err := transform.Bytes(textunicode.BOMOverride(textunicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	const titleRows = 20 // that may come before the header
	for _, separator := range ",;\t| " {
		start := records(text, separator, titleRows)
		for i, r := range start {
			header := fold(r.cells)
			if column(header, fileColumns) >= 0 && column(header, labelColumns) >= 0 && (separator != ' ' || i == 0) {
				return fill(header, records(text, separator, len(text))[i+1:])
			}
		}
		if len(start) > 0 && len(start[0].cells) > 1 && isFile(start[0].cells[0]) {
			return fill(nil, records(text, separator, len(text)))
		}
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return nil, fmt.Errorf("it needs a header that names the columns of files and labels, such as filename,label, and begins %.60q", first)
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

func fold(cells []string) (names []string) {
	for _, cell := range cells {
		words := strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		names = append(names, strings.Join(words, ""))
	}
	return names
}

func column(header, names []string) int {
	for _, name := range names {
		if i := slices.Index(header, name); i >= 0 {
			return i
		}
	}
	return -1
}

func fill(header []string, body []record) (*Table, error) {
	if len(body) == 0 {
		return nil, errors.New("it lists no images")
	}
	columns, width := [3]int{0, 1, -1}, len(body[0].cells)
	if header != nil {
		columns, width = [3]int{column(header, fileColumns), column(header, labelColumns), column(header, targetColumns)}, len(header)
	}
	for _, i := range columns {
		if i >= 0 && header != nil && slices.Contains(header[i+1:], header[i]) {
			return nil, fmt.Errorf("two columns are called %s; keep one", header[i])
		}
	}
	t := &Table{Header: header}
	for _, r := range body {
		if len(r.cells) > width {
			return nil, fmt.Errorf("line %d has %d cells, and the table %d columns; put quotes around a cell that holds the separator", r.line, len(r.cells), width)
		}
		var cells [3]string
		for j, i := range columns {
			if i >= 0 && i < len(r.cells) {
				cells[j] = r.cells[i]
			}
			if what := []string{"file", "label", "target"}[j]; i >= 0 && cells[j] == "" {
				return nil, fmt.Errorf("line %d has no %s; fill it in, or remove the line", r.line, what)
			} else if strings.ContainsRune(cells[j], unicode.ReplacementChar) {
				return nil, fmt.Errorf("line %d is not UTF-8; save the table as CSV UTF-8", r.line)
			}
		}
		t.Rows = append(t.Rows, Row{r.line, cells[0], cells[1], cells[2]})
	}
	return t, nil
}
