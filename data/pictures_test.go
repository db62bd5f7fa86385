package data

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// pillow returns an image file, and what Pillow reads from it before and after exif_transpose.
func pillow(t *testing.T, name string) (file, stored, upright []byte) {
	var cases map[string]struct{ File, RGB, Upright []byte }
	content, err := os.ReadFile("internal/picture/testdata/pillow.json")
	testkit.OK(t, err)
	testkit.OK(t, json.Unmarshal(content, &cases))
	return cases[name].File, cases[name].RGB, cases[name].Upright
}

func TestOnlyParquetIsRotatedByEXIF(t *testing.T) {
	file, stored, upright := pillow(t, "rotated-6.jpg")
	same(t, "parquet", open(t, tree{"test.parquet": shard(t, parquetRow{file, 0})}.folder(t), Options{}).Test,
		&Images{Shape: Shape{3, 5, 3}, Pixels: upright, Labels: []int{0}})
	same(t, "folders", open(t, tree{"a/1.jpg": file, "b/": {}}.folder(t), Options{}).Test,
		&Images{Shape: Shape{3, 3, 5}, Pixels: stored, Labels: []int{0}})
}

func TestImagesAreReadOrCounted(t *testing.T) {
	files, want := tree{"a/x.heic": {1}, "a/y.avif": {1}, "a/notes.txt": {1}, "a/Thumbs.db": {1}, "b/": {}}, [][]byte{}
	for _, names := range [][2]string{
		{"1.jfif", "4:2:0.jpg"}, {"2.gif", "palette.gif"}, {"3.webp", "lossless.webp"},
		{"4.BMP", "RGB.bmp"}, {"5.tif", "RGB.tiff"}, {"6.pnm", "RGB.ppm"},
	} {
		file, pixels, _ := pillow(t, names[1])
		files["a/"+names[0]], want = file, append(want, pixels)
	}
	for _, root := range []string{files.folder(t), files.moved("a/", "").folder(t)} {
		set := open(t, root, Options{Unlabelled: true})
		same(t, "the pixels", set.Test.Pixels, bytes.Join(want, nil))
		same(t, "the rest", len(set.Warnings) == 1 && strings.Contains(set.Warnings[0], "2 files are left out"), true)
	}
	_, err := Open(t.Context(), files.with(texts("t.csv", "file,label\n1.jfif,0\nx.heic,1")).folder(t)+"/t.csv", Options{})
	testkit.Refused(t, err, "line 3", "end in .heic")
}
