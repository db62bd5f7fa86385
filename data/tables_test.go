package data

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/testkit"
)

// dots returns PNG files of one pixel, whose value is the file's place among the names.
func dots(t *testing.T, names ...string) tree {
	files := tree{}
	for i, name := range names {
		var file bytes.Buffer
		testkit.OK(t, png.Encode(&file, &image.Gray{Pix: []uint8{uint8(i)}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}))
		files[name] = file.Bytes()
	}
	return files
}

func tabled(t *testing.T, name, text string) string {
	return dots(t, "images/a.png", "images/b c.png", "images/d.png").with(tree{name: []byte(text)}).folder(t)
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("filename\tlabel\r\nd.png\t3\r\nb c.png\t0\r\n")
	testkit.OK(t, err)
	for _, text := range []string{
		"filename,label\nd.png,3\nb c.png,0",
		"\ufefffilename,label\r\nd.png,3\r\nb c.png,0\r\n",
		"filename,label\rd.png,3\rb c.png,0\r",
		utf16,
		"sep=;\nFile Name;LABEL;;\nd.png;3,0;;\n;;;\nb c.png;0,0;;\n",
		"My labels\n\n\"filename\", \"label\"\n\n \"d.png\", \"3.0\"\n b c.png , 0 \n\n",
		",label,note,image_id\n0,3e0,\"x, y\",d\n1,0,,b c\n",
		"path,class\n./images/d.png,3\nimages\\b c.PNG,0\n",
		"d.png,3\nb c.png,0\n",
		"d.png  3\n\"b c.png\" 0\n",
	} {
		set := open(t, tabled(t, "labels.csv", text), Options{})
		same(t, text, []any{set.Test.Pixels, set.Test.Labels, set.Test.Names, len(set.Warnings)}, []any{[]uint8{2, 1}, []int{3, 0}, []string{"d.png", "b c.png"}, 0})
	}
}

func TestRefusedTables(t *testing.T) {
	for text, want := range map[string]string{
		"filename,label\n":                       "lists no images",
		"picture,kind\na.png,1":                  `begins "picture,kind"`,
		"filename,label,Label\na.png,1,2":        "two columns are called label",
		"filename,label\na.png,1\n\nz.png,0":     `line 4: there is no image "z.png"`,
		"filename,label\na.png,1\nd.png,0\na,2":  "lines 2 and 4 both list images/a.png, with the labels 1 and 2",
		"filename,label\na.png,":                 "line 2 has no label",
		"filename,label\na.png,1,5":              "line 2 has 3 cells",
		"filename,label\na.png,1.5":              "1.5 is out of range",
		"filename,label\na.png,-1":               "-1 is out of range",
		"filename;label\na.png;1.000":            "separator of thousands",
		"filename,label\na.png,1\nd.png,N/A":     `line 3 has the label "N/A"`,
		"filename,label\na.png,Cat\nd.png,cat":   "spell a class in one way",
		"filename,label\na.png,cat\nd.png,cat.":  "spell a class in one way",
		"file,label\na,\u00e9\nd,e\u0301":        "spell a class in one way",
		"file,label\na,a b\nd,a\u00a0b":          "spell a class in one way",
		"filename,label\na.png,cat\nd.png,#N/A":  "stands for none",
		"filename,label\na.png,caf\xe9":          "line 2 is not UTF-8",
		"ImageId,TrueLabel,TargetClass\na,0,5":   "whole numbers from 1",
		"filename,label,targeted_label\na.png,1": "line 2 has no target",
	} {
		_, err := Open(t.Context(), tabled(t, "labels.csv", text), Options{})
		testkit.Refused(t, err, "labels.csv: ", want)
	}
	_, err := Open(t.Context(), dots(t, "x/a.png", "x/y/a.png").with(tree{"t.csv": []byte("a.png,0")}).folder(t)+"/t.csv", Options{})
	testkit.Refused(t, err, "x/a.png or x/y/a.png")
}

func TestLabelsThatMayStartAtOne(t *testing.T) {
	typed := tabled(t, "labels.csv", "filename,label\na.png,10\nd.png,2")
	set := open(t, typed, Options{})
	same(t, "as they are", []any{set.Test.Labels, strings.Contains(set.Warnings[0], "`label_offset` -1")}, []any{[]int{10, 2}, true})
	set = open(t, typed, Options{Labels: Labels{LabelOffset: -1}})
	same(t, "lowered", []any{set.Test.Labels, len(set.Warnings)}, []any{[]int{9, 1}, 0})
	for text, want := range map[string]int{"a.png,28\nd.png,997": 0, "a.png,1\nd.png,7": 0, "a.png,2\nd.png,1": 1} {
		same(t, text, len(open(t, tabled(t, "labels.csv", text), Options{}).Warnings), want)
	}

	set = open(t, tabled(t, "labels.csv", "filename,label,targeted_label\na.png,5,0\nd.png,2,9"), Options{})
	same(t, "TransferAttack", []any{set.Test.Labels, set.Test.Targets, len(set.Warnings)}, []any{[]int{5, 2}, []int{0, 9}, 0})

	nips := tabled(t, "images.csv", "ImageId,URL,TrueLabel,TargetClass\na,x,5,1\nd,y,2,1000")
	for offset, want := range map[int][][]int{0: {{4, 1}, {0, 999}}, -1: {{4, 1}, {0, 999}}, 1: {{5, 2}, {1, 1000}}} {
		set, notes := openNoting(t, nips, Options{Labels: Labels{LabelOffset: offset}})
		same(t, "NIPS 2017", []any{[][]int{set.Test.Labels, set.Test.Targets}, strings.Contains(notes, "start at 1")}, []any{want, true})
	}
}

func TestWhereTablesAreFound(t *testing.T) {
	table := []byte("filename,label\na.png,dog\nb.png,cat")
	files := dots(t, "images/a.png", "images/b.png", "adv/a.png", "more/a.png").with(tree{"labels.csv": table, "results.csv": {1}})
	set := open(t, files.moved("", "deep/").archive(t), Options{})
	same(t, "beside saved examples", []any{set.Test.Pixels, set.Test.Labels, set.Classes}, []any{[]uint8{0, 1}, []int{1, 0}, []string{"cat", "dog"}})
	same(t, "with the images", open(t, dots(t, "a.png", "b.png").with(tree{"mine.tsv": table}).folder(t), Options{}).Test.Len(), 2)

	set = open(t, dots(t, "train/a.png", "train/b.png", "test/a.png", "test/b.png").with(tree{"train.csv": table, "test.csv": table}).folder(t), Options{})
	same(t, "two splits", []any{set.Train.Pixels, set.Test.Pixels}, []any{[]uint8{0, 1}, []uint8{2, 3}})

	folders := dots(t, "x/a.png", "y/b.png")
	stray := folders.with(tree{"labels.csv": table}).folder(t)
	same(t, "class folders come first", fingerprint(t, stray), fingerprint(t, folders.folder(t)))
	same(t, "unless it is named", open(t, stray+"/labels.csv", Options{}).Classes, []string{"cat", "dog"})
	same(t, "other labels", fingerprint(t, files.folder(t)) == fingerprint(t, files.with(tree{"labels.csv": []byte("a.png,0")}).folder(t)), false)
}

func TestTinyImageNet(t *testing.T) {
	const tinyTable = "val/val_annotations.txt"
	files := dots(t, "train/n01443537/images/a.JPEG", "train/n01629819/images/b.JPEG", "val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG").with(tree{
		"train/n01443537/n01443537_boxes.txt": {1}, "wnids.txt": {1},
		tinyTable: []byte("val_1.JPEG\tn01629819\t0\t32\t44\t62\nval_0.JPEG\tn01443537\t52\t55\t57\t59\n"),
	})
	for _, source := range []string{files.folder(t), files.archive(t), files.folder(t) + "/val"} {
		set := open(t, source, Options{})
		same(t, source, []any{set.Test.Pixels, set.Test.Labels, set.Classes}, []any{[]uint8{3, 2}, []int{1, 0}, []string{"n01443537", "n01629819"}})
	}
	same(t, "training", open(t, files.folder(t), Options{}).Train.Pixels, []uint8{0, 1})

	_, err := Open(t.Context(), files.with(tree{tinyTable: []byte("x")}).folder(t), Options{})
	testkit.Refused(t, err, tinyTable, "header")
	moved := files.with(tree{"val/images/val_0.JPEG": nil, "val/images/val_1.JPEG": nil, "val/n01629819/val_1.JPEG": files["val/images/val_1.JPEG"]})
	same(t, "in class folders", open(t, moved.folder(t), Options{}).Test.Labels, []int{1})
}

// The numbers are those of torchvision's ImageNet: goldfish, and toilet tissue.
func TestASubsetOfImageNet(t *testing.T) {
	var colour bytes.Buffer
	testkit.OK(t, jpeg.Encode(&colour, image.NewRGBA(image.Rect(0, 0, 9, 5)), nil))
	files := tree{"val/n01443537/a.JPEG": blank(t, 7, 12), "val/n15075141/b.JPEG": colour.Bytes()}
	opts := Options{Resize: 5, Resizing: Resizing{Crop: 4}, Labels: Labels{ClassOrder: "imagenet"}}
	set := open(t, files.folder(t), opts)
	same(t, "two classes", []any{set.Test.Labels, len(set.Classes), set.Test.Shape}, []any{[]int{1, 999}, 1000, Shape{3, 4, 4}})
	same(t, "one class", open(t, files.with(tree{"val/n01443537/a.JPEG": nil}).moved("val/", "").folder(t), opts).Test.Labels, []int{999})
	_, err := Open(t.Context(), files.with(tree{"val/cats/c.png": blank(t, 5, 5)}).folder(t), opts)
	testkit.Refused(t, err, `"cats"`, "WordNet")
}

func FuzzTable(f *testing.F) {
	f.Add([]byte("filename,label,targeted_label\na.png,1,2\n"))
	f.Add([]byte("a.png\tcat\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		set, err := readWhole(t.Context(), inMemory(dots(t, "images/a.png").with(tree{"labels.csv": append([]byte{}, content...)})))
		if err != nil && !fault.Is(err) || err == nil && set.Test.Labels[0] >= len(set.Classes) {
			t.Fatalf("got %v and %v", set, err)
		}
	})
}
