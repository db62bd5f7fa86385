package data

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/advgap/advgap/internal/testkit"
)

// parts returns the pixels of each split, which for dots tell the files.
func parts(s *Set) (pixels [2][]uint8) {
	for i, im := range []*Images{s.Train, s.Test} {
		if im != nil {
			pixels[i] = im.Pixels
		}
	}
	return pixels
}

func TestAColumnOfSplitsIsHonoured(t *testing.T) {
	for text, want := range map[string][2][]uint8{
		"file,label,split\na,0,train\nb c,1,test\nd,1,train":                 {{0, 2}, {1}},
		"Split\tfile\tlabel\nTRAINING\ta\t0\nValid\tb c\t1\nval\td\t1":       {{0}, {1, 2}},
		"file,label,split\na,0,train\nb c,1,validation\nd,1,Testing":         {{0}, {2}},
		"file,label,split\na,0,train\nb c,1,val\nd,,test":                    {{0}, {1}},
		"file,label,split\na,cat,train\nb c,dog,val\nd,-1,test":              {{0}, {1}},
		"file,label,data set\na,0,test\nb c,1,test":                          {nil, {0, 1}},
		"file,label,part\na,0,test\nb c,1,train":                             {{1}, {0}},
		"file,label,is_valid\na,0,False\nb c,1,True":                         {{0}, {1}},
		"file,label,old,split\na,0,test,train\nb c,1,train,test":             {{0}, {1}},
		"a.png train 0\nd.png test 1":                                        {{0}, {2}},
		"a.png,0,train\nd.png,1,test":                                        {{0}, {2}},
		"file,label,split,set\na,0,train,x\nb c,1,test,y\nmissing,1,val,z\n": {{0}, {1}},
	} {
		for _, training := range []bool{false, true} {
			set := open(t, tabled(t, "labels.csv", text), Options{Training: training})
			same(t, text, []any{parts(set), set.Unsplit}, []any{want, false})
		}
	}
	for _, text := range []string{
		"file,label,class_name\na,0,train\nd,1,test", "file,label,vehicle\na,0,train\nd,1,bus",
		"file,label,dataset\na,0,web\nd,1,camera", "file,label,is_valid\na,0,1\nd,1,1",
	} {
		same(t, text, open(t, tabled(t, "labels.csv", text), Options{}).Unsplit, true)
	}
}

func TestRefusedSplits(t *testing.T) {
	for text, want := range map[string]string{
		"file,label,split\na,0,train\nd,1,tset":            `line 3 has "tset" in the column split`,
		"file,label,split\na,0,train\nd,1,":                `line 3 has ""`,
		"file,label,split\na,0,0\nd,1,1":                   `line 2 has "0"`,
		"file,label,subset\na,0,train\nd,1,extra":          `"extra"`,
		"file,label,split\na,0,train\na,0,test":            "lines 2 and 3 both list",
		"file,label,split\na,0,test\nd,,test":              "line 3 has no label",
		"file,label,k1,k2\na,0,train,test\nd,1,test,train": "k1 and k2 give different splits",
	} {
		_, err := Open(t.Context(), tabled(t, "labels.csv", text), Options{})
		testkit.Refused(t, err, "labels.csv: ", want)
	}
}

func TestSplitsOfSeveralTablesAndFolders(t *testing.T) {
	images := dots(t, "images/a.png", "images/b.png", "images/c.png")
	for _, c := range []struct {
		files tree
		want  [2][]uint8
	}{
		{images.with(texts("train.csv", "file,label,split\na,0,train\nb,1,val", "test.csv", "file,label\nc,1")), [2][]uint8{{0}, {2}}},
		{images.with(texts("train.csv", "file,label\na,0", "val.csv", "file,label\nb,1", "test.csv", "file\nc.png")), [2][]uint8{{0}, {1}}},
		{dots(t, "train/a.png", "test/a.png").with(texts("all.csv", "file,label,split\na,0,test\na,1,train")), [2][]uint8{{0}, {1}}},
		{dots(t, "x/a.png", "y/b.png").with(texts("mine.csv", "file,label,split\nx/a.png,0,test\ny/b.png,1,train")), [2][]uint8{{1}, {0}}},
		{dots(t, "x/a.png", "y/b.png").with(texts("split.csv", "file,split\nx/a.png,test\ny/b.png,train")), [2][]uint8{{1}, {0}}},
		{dots(t, "x/a.png", "y/b.png").with(texts("train.txt", "y/b.png", "test.txt", "x/a.png")), [2][]uint8{{1}, {0}}},
		{dots(t, "train/x/a.png", "train/y/b.png").with(texts("mine.csv", "a.png,0,test\nb.png,1,train")), [2][]uint8{{1}, {0}}},
		{dots(t, "x/train/a.png", "x/test/a.png", "x/val/a.png", "y/train/a.png"), [2][]uint8{{0, 3}, {1}}},
	} {
		same(t, "the splits", parts(open(t, c.files.folder(t), Options{Training: true})), c.want)
	}
	_, err := Open(t.Context(), images.with(texts("train.csv", "a.png,0", "test.csv", "file,label,split\nc,1,train")).folder(t), Options{})
	testkit.Refused(t, err, "test.csv: line 2", "says train")
}

func texts(namesAndTexts ...string) tree {
	files := tree{}
	for i := 0; i < len(namesAndTexts); i += 2 {
		files[namesAndTexts[i]] = []byte(namesAndTexts[i+1])
	}
	return files
}

type parquetRow struct {
	Image []byte `parquet:"image"`
	Label int64  `parquet:"label"`
}

type parquetRowOfSplit struct {
	parquetRow
	Split string `parquet:"split"`
}

func shard[Row any](t *testing.T, rows ...Row) []byte {
	var file bytes.Buffer
	testkit.OK(t, parquet.Write(&file, rows))
	return file.Bytes()
}

func TestAColumnOfSplitsInParquet(t *testing.T) {
	dot := dots(t, "0", "1", "2")
	row := func(name, split string) parquetRowOfSplit { return parquetRowOfSplit{parquetRow{dot[name], 1}, split} }
	for _, name := range []string{"all.parquet", "train-00000-of-00001.parquet"} {
		set := open(t, tree{name: shard(t, row("0", "Test"), row("1", "valid"), row("2", "train"))}.folder(t), Options{Training: true})
		same(t, name, []any{parts(set), set.Unsplit}, []any{[2][]uint8{{2}, {0}}, false})
	}
	_, err := Open(t.Context(), tree{"a.parquet": shard(t, row("0", "train"), row("1", "extra"))}.folder(t), Options{})
	testkit.Refused(t, err, "a.parquet: ", `row 1 has "extra"`)
}

func TestAnUnlabelledTestSplitInParquet(t *testing.T) {
	dot := dots(t, "0", "1", "2")
	files := tree{
		"train.parquet":      shard(t, parquetRow{dot["0"], 0}),
		"validation.parquet": shard(t, parquetRow{dot["1"], 1}),
		"test.parquet":       shard(t, parquetRow{dot["2"], -1}),
	}
	set, notes := openNoting(t, files.folder(t), Options{})
	same(t, "validation", []any{parts(set), set.Test.Labels, strings.Contains(notes, "validation split are used")},
		[]any{[2][]uint8{{0}, {1}}, []int{1}, true})
	set, notes = openNoting(t, files.with(tree{"validation.parquet": nil}).folder(t), Options{})
	same(t, "no validation", []any{parts(set), strings.Contains(notes, "left out")}, []any{[2][]uint8{{0}, nil}, true})

	alone := files.moved("test", "test").folder(t)
	_, err := Open(t.Context(), alone, Options{})
	same(t, "alone", errors.Is(err, ErrUnlabelled), true)
	same(t, "let in", parts(open(t, alone, Options{Unlabelled: true})), [2][]uint8{nil, {2}})
	some := files.with(tree{"test.parquet": shard(t, parquetRow{dot["2"], 0}, parquetRow{dot["2"], -1})})
	_, err = Open(t.Context(), some.folder(t), Options{})
	testkit.Refused(t, err, "test.parquet: row 1", "no label")
}

func TestAnArrayOfSplits(t *testing.T) {
	npy := func(dtype, shape, values string) []byte {
		header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }\n", dtype, shape)
		return fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%s%s", len(header), header, values)
	}
	files := tree{"x.npy": npy("|u1", "2, 1, 1", "\x07\x09"), "y.npy": npy("|u1", "2,", "\x00\x01")}
	wide := strings.Join(strings.Split("test\x00train", ""), "\x00\x00\x00") + "\x00\x00\x00"
	for _, splits := range [][]byte{npy("|S5", "2,", "test\x00train"), npy("<U5", "2,", wide)} {
		same(t, "the splits", parts(open(t, files.with(tree{"split.npy": splits}).folder(t), Options{})), [2][]uint8{{9}, {7}})
	}
	root := saved(t, array("x", []uint8{7, 9}, 2, 1, 1), array("y", []int64{0, 1}, 2), array("is_train", []int64{0, 1}, 2)).folder(t)
	same(t, "flags", parts(open(t, root, Options{})), [2][]uint8{{9}, {7}})
	_, err := Open(t.Context(), files.with(tree{"split.npy": npy("|O", "2,", "")}).folder(t), Options{})
	testkit.Refused(t, err, "split.npy", "astype(str)")
}
