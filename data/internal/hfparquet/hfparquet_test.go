package hfparquet

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

type image struct {
	Bytes []byte `parquet:"bytes,optional,snappy"`
}

type row[Label any] struct {
	Image image `parquet:"image"`
	Label Label `parquet:"label,dict"`
}

func written[Row any](t testing.TB, rows ...Row) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(content []byte) (labels []int64, images []string, err error) {
	table, err := Open(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))))
	if err != nil {
		return nil, nil, err
	}
	for group := range table.Starts {
		err = cmp.Or(err, table.Images(group, func(_ int, content []byte) error {
			images = append(images, string(content))
			return nil
		}))
	}
	return table.Labels, images, err
}

var example = []row[int32]{{image{[]byte("one")}, 7}, {image{[]byte("two")}, -1}}

func TestRead(t *testing.T) {
	labels, images, err := read(written(t, example...))
	if !slices.Equal(labels, []int64{7, -1}) || !slices.Equal(images, []string{"one", "two"}) {
		t.Fatal(labels, images, err)
	}
	for cause, content := range map[string][]byte{
		"needs one of the columns": written(t, struct{ Text string }{"a"}),
		"no whole number":          written(t, row[string]{example[0].Image, "cat"}),
		"holds no image":           written(t, row[int64]{}),
	} {
		if _, _, err := read(content); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(written(f, example...))
	f.Fuzz(func(t *testing.T, content []byte) {
		if labels, images, err := read(content); err == nil && len(labels) != len(images) {
			t.Fatalf("%d labels for %d images", len(labels), len(images))
		}
	})
}
