// Package hfparquet reads the parquet files that Hugging Face keeps labelled images in.
package hfparquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/advgap/advgap/data/internal/table"
	"github.com/advgap/advgap/internal/lists"
)

const maxRows = 20_000_000

// NoLabel is the label of an image that has none.
const NoLabel = -1

// A Table is an open file.
type Table struct {
	Labels  []int64
	Classes []string // nil if the file names none
	Splits  []string // train, val or test for each row; nil if no column holds them
	Starts  []int    // the first row of each group

	content *io.SectionReader
	file    *parquet.File
	images  int // their column
}

func corrupt(cause any) error {
	return fmt.Errorf("cut short or corrupt (%.100q); download it again", fmt.Sprint(cause))
}

// guard reports the panics that the library answers some corrupt files with.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = corrupt(cause)
	}
}

// Open reads a file's labels and finds its images.
func Open(content *io.SectionReader) (t *Table, err error) {
	defer guard(&err)
	t = &Table{content: content}
	t.file, err = parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, corrupt(err)
	}
	if t.file.NumRows() > maxRows {
		return nil, fmt.Errorf("%d rows are past the limit of %d", t.file.NumRows(), maxRows)
	}
	if t.images, _, err = t.column("img.bytes", "image.bytes", "img", "image"); err != nil {
		return nil, err
	}
	labels, name, err := t.column("label", "fine_label", "labels")
	if err != nil {
		return nil, err
	}
	var metadata struct {
		Info struct {
			Features map[string]struct{ Names []string }
		}
	}
	text, _ := t.file.Lookup("huggingface")
	_ = json.Unmarshal([]byte(text), &metadata) // the names are optional, and other features take other forms
	t.Classes = metadata.Info.Features[name].Names
	for group := range t.file.RowGroups() {
		t.Starts = append(t.Starts, len(t.Labels))
		err := t.each(group, labels, func(v parquet.Value) error {
			switch {
			case v.IsNull():
				t.Labels = append(t.Labels, NoLabel)
			case v.Kind() == parquet.Int32:
				t.Labels = append(t.Labels, int64(v.Int32()))
			case v.Kind() == parquet.Int64:
				t.Labels = append(t.Labels, v.Int64())
			default:
				return fmt.Errorf("row %d has no whole number in the column %s; encode the classes as numbers", len(t.Labels), name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if int64(len(t.Labels)) != t.file.NumRows() {
		return nil, corrupt("rows are missing")
	}
	var columns []table.Column
	for i, path := range t.file.Schema().Columns() {
		if len(path) == 1 && table.MayHoldSplits(path[0]) {
			cells, err := t.cells(i, metadata.Info.Features[path[0]].Names)
			if err != nil {
				return nil, err
			}
			columns = append(columns, table.Column{Name: path[0], Cells: cells})
		}
	}
	t.Splits, err = table.Splits(columns, func(row int) string { return fmt.Sprint("row ", row) })
	return t, err
}

// cells returns a column as text. Its numbers stand for names, if it has any.
func (t *Table) cells(column int, names []string) (cells []string, _ error) {
	for group := range t.Starts {
		err := t.each(group, column, func(v parquet.Value) error {
			cell := v.String()
			if n, err := strconv.Atoi(cell); err == nil && n >= 0 && n < len(names) {
				cell = names[n]
			} else if v.IsNull() {
				cell = ""
			}
			cells = append(cells, cell)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// Images calls f on the image file in each row of a group, which lasts until f returns.
func (t *Table) Images(group int, f func(row int, content []byte) error) (err error) {
	defer guard(&err)
	row := t.Starts[group] - 1
	return t.each(group, t.images, func(v parquet.Value) error {
		if row++; v.Kind() != parquet.ByteArray {
			return fmt.Errorf("row %d holds no image; save the images themselves, not their paths", row)
		}
		return f(row, v.ByteArray())
	})
}

// column finds the first column of those wanted.
func (t *Table) column(wanted ...string) (index int, name string, err error) {
	have := lists.Each(t.file.Schema().Columns(), func(path []string) string { return strings.Join(path, ".") })
	for _, name := range wanted {
		if i := slices.Index(have, name); i >= 0 {
			return i, name, nil
		}
	}
	return 0, "", fmt.Errorf("it needs one of the columns %s, and has %.40q", strings.Join(wanted, ", "), have[:min(len(have), 10)])
}

// each calls f on a column's value in each row of a group.
func (t *Table) each(group, column int, f func(parquet.Value) error) error {
	left := min(t.file.RowGroups()[group].NumRows(), t.file.NumRows()-int64(t.Starts[group]))
	if err := t.checkPages(&t.file.Metadata().RowGroups[group].Columns[column].MetaData, left); err != nil {
		return corrupt(err)
	}
	values := parquet.NewColumnChunkValueReader(t.file.RowGroups()[group].ColumnChunks()[column])
	for one := make([]parquet.Value, 1); ; {
		n, err := values.ReadValues(one)
		if n == 0 && errors.Is(err, io.EOF) {
			break
		}
		if left--; n == 0 || left < 0 {
			return corrupt(err)
		}
		if err := f(one[0]); err != nil {
			return err
		}
	}
	if left != 0 {
		return corrupt("rows are missing")
	}
	return nil
}

// checkPages compares what a chunk's pages declare with the file, before the library takes memory for them.
func (t *Table) checkPages(chunk *format.ColumnMetaData, rows int64) error {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	if start < 0 || chunk.TotalCompressedSize < 0 || chunk.TotalCompressedSize > t.content.Size()-start {
		return errors.New("a column lies outside the file")
	}
	for end := start + chunk.TotalCompressedSize; start < end; {
		page, size, err := t.pageHeader(start, end)
		if err != nil {
			return err
		}
		start += size
		values := max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues)
		if page.CompressedPageSize < 0 || int64(page.CompressedPageSize) > end-start || int64(values) > rows ||
			int64(page.UncompressedPageSize) > chunk.TotalUncompressedSize || page.DictionaryPageHeader.V.NumValues > maxRows {
			return errors.New("a page declares more than its column holds")
		}
		start += int64(page.CompressedPageSize)
	}
	return nil
}

// pageHeader reads a header, whose size is not known beforehand: its statistics may hold whole images.
func (t *Table) pageHeader(start, end int64) (page format.PageHeader, size int64, err error) {
	for most := int64(1 << 10); ; most *= 16 {
		window := make([]byte, min(most, end-start))
		if _, err := t.content.ReadAt(window, start); err != nil {
			return page, 0, err
		}
		page = format.PageHeader{}
		r := new(thrift.CompactProtocol).NewReaderFromBytes(window)
		if err := thrift.NewDecoder(r).Decode(&page); err == nil || most >= min(end-start, 64<<20) {
			return page, int64(r.BytesRead()), err
		}
	}
}
