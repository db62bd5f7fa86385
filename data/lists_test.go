package data

import (
	"os"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestAListOfLabelsAlone(t *testing.T) {
	images := dots(t, "images/1.png", "images/2.png", "images/10.png", "figure.png")
	for _, text := range []string{"8\n3\n5\n", "label\r\n8\r\n3\r\n5", ",label\n0,8\n1,3\n2,5\n"} {
		root := images.with(texts("labels.txt", text)).folder(t)
		set := open(t, root, Options{Labels: Labels{LabelOffset: -1}})
		same(t, text, []any{set.Test.Pixels, set.Test.Labels, len(set.Warnings)}, []any{[]uint8{0, 1, 2}, []int{7, 2, 4}, 0})
		same(t, "with no offset", strings.Contains(open(t, root, Options{}).Warnings[0], "`label_offset` -1"), true)
	}
	for want, files := range map[string]tree{
		"it lists 2 labels and no files": images.with(texts("labels.txt", "1\n2")),
		"it needs a header":              images.with(texts("labels.txt", "ant\nbee\ncat")),
		"another numeric one":            dots(t, "images/9a.png", "images/10b.png").with(texts("labels.txt", "0\n1")),
	} {
		_, err := Open(t.Context(), files.folder(t), Options{})
		testkit.Refused(t, err, "labels.txt: ", want)
	}
}

func TestAListOfPathsAlone(t *testing.T) {
	images := dots(t, "ant/1.png", "bee/1.png", "dog/1.png", "dog/2 b.png").with(tree{"cat/": {}})
	for _, text := range []string{"dog/2 b.png\nant/1.png\n", "path\n./dog/2 b.png\r\nant\\1.png\r\n"} {
		for _, below := range []string{"", "val/"} {
			set := open(t, images.moved("", below).with(texts("ids.txt", text)).folder(t)+"/ids.txt", Options{})
			same(t, text, []any{set.Test.Pixels, set.Test.Labels, set.Classes},
				[]any{[]uint8{3, 0}, []int{3, 0}, []string{"ant", "bee", "cat", "dog"}})
		}
	}
	split := images.moved("", "train/").with(images.moved("", "test/")).with(texts("ids.txt", "test/bee/1.png\ntrain/dog/1.png"))
	same(t, "split folders", parts(open(t, split.folder(t)+"/ids.txt", Options{})), [2][]uint8{{2}, {1}})

	for text, want := range map[string]string{
		"images/a.png":                 "no class folder",
		"train/a.png\ntest/a.png":      "no class folder",
		"file,kind\nimages/a.png,bird": "it needs a header",
	} {
		root := dots(t, "images/a.png", "train/a.png", "test/a.png").with(texts("ids.txt", text)).folder(t)
		_, err := Open(t.Context(), root+"/ids.txt", Options{})
		testkit.Refused(t, err, "ids.txt: ", want)
	}
}

func TestATableOfAbsolutePaths(t *testing.T) {
	root := tabled(t, "labels.csv", "")
	testkit.OK(t, os.WriteFile(root+"/labels.csv", []byte(root+"/images/d.png,0"), 0o666))
	same(t, "the image", open(t, root, Options{}).Test.Pixels, []uint8{2})
}
