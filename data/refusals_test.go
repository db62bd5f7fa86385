package data

import (
	"archive/tar"
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

func TestRefusals(t *testing.T) {
	all := layouts(t)
	cifar, idx, folders := all["colour/cifar10-binary"], all["grey/idx"], all["grey/folders"]
	archive := cifar.tarGz(t)
	flipped := bytes.Clone(archive)
	flipped[len(flipped)-6] ^= 1
	label, pixel := array("y", []int64{0}, 1), array("x", []uint8{0}, 1, 1, 1)
	const testLabels = "t10k-labels-idx1-ubyte"
	for _, c := range []struct {
		files tree
		want  []string
	}{
		{tree{"notes.txt": {1}}, []string{"no data set found"}},
		{tree{"a.tar.gz": archive[:len(archive)/2]}, []string{"a.tar.gz: cut short"}},
		{tree{"a.tar.gz": flipped}, []string{"a.tar.gz", "checksum"}},
		{tree{"a.tar.gz": []byte("<html>")}, []string{"a.tar.gz", "HTML"}},
		{tree{"a.tar.gz": {}}, []string{"a.tar.gz", "empty"}},
		{cifar.moved("batches", "batches"), []string{"neither training nor test"}},
		{cifar.with(tree{"test_batch.bin": bytes.Repeat([]byte{3}, 3073)}), []string{"test_batch.bin", "label 3, out of range"}},
		{idx.with(tree{testLabels: nil}), []string{"t10k-images", "no labels"}},
		{idx.with(tree{testLabels: idx["train-labels-idx1-ubyte"]}), []string{testLabels, "6 labels for the 3 images"}},
		{idx.with(tree{testLabels: idx["t10k-images-idx3-ubyte"]}), []string{testLabels, "swapped"}},
		{idx.with(tree{testLabels: {0, 0, 8, 1, 0, 0, 0, 3, 0, 1, 200}}), []string{"label 200 is out of range"}},
		{idx.with(tree{testLabels: {0, 0, 8, 1, 0, 0, 0, 3, 0, 1, 10}}).moved("", "mnist/"), []string{testLabels, "label 10, out of range"}},
		{folders.with(tree{"val/ant/big.png": blank(t, 40, 50)}), []string{"big.png", "mixed sizes", "40×50", "0.PNG", "`resize`"}},
		{folders.with(tree{"val/ant/a.webp": []byte("RIFF")}), []string{"a.webp", "not a PNG, JPEG"}},
		{folders.with(tree{"val/bee/a.png": blank(t, 32, 32)}), []string{"bee/a.png", `no class "bee"`}},
		{folders.with(tree{"Training/logs/a.txt": {1}}), []string{`"logs" holds files but no images`}},
		{folders.moved("val/ant", "val/ant"), []string{"1 class folders"}},
		{tree{"a/1.png": blank(t, 1, 1025), "b/1.png": blank(t, 1, 1025)}, []string{"1.png", "limit of 1024", "`resize`"}},
		{all["colour/parquet"].with(tree{"data/train-00001-of-00003.parquet": nil}), []string{"one of 3 shards", "2 files"}},
		{saved(t, array("photos", []uint8{0}, 1)), []string{"a.npz", "x_train", `"photos"`}},
		{saved(t, pixel), []string{"only one of x and y"}},
		{saved(t, pixel, array("y", []int64{-1}, 1)), []string{"a.npz: y", "label -1, out of range"}},
		{saved(t, pixel, array("y", []float32{0.5}, 1)), []string{"label 0.5"}},
		{saved(t, pixel, array("y", []float32{0.1, 1}, 1, 2)), []string{"one-hot"}},
		{saved(t, pixel, array("y", []int64{0, 1}, 2)), []string{"2 labels for the 1 images"}},
		{saved(t, label, array("x", []float32{255}, 1, 1, 1)), []string{"255 is outside [0,1]"}},
		{saved(t, label, array("x", []float64{math.NaN()}, 1, 1, 1)), []string{"NaN"}},
		{saved(t, label, array("x", []int64{256}, 1, 1, 1)), []string{"outside 0 to 255"}},
		{saved(t, label, array("x", make([]uint8, 784), 1, 784)), []string{"reshape"}},
		{saved(t, label, array("x", make([]uint8, 27), 1, 3, 3, 3)), []string{"first or last"}},
		{saved(t, array("x_train", []uint8{0}, 1, 1, 1), array("y_train", []int64{0}, 1),
			array("x_test", []uint8{0, 0}, 1, 1, 2), array("y_test", []int64{0}, 1)), []string{"1×1×1", "1×1×2", "`resize`"}},
	} {
		root := c.files.folder(t)
		_, err := Open(t.Context(), root, Options{})
		testkit.Refused(t, err, append(c.want, root)...)
	}
}

func TestRefusedSourcesAndSizes(t *testing.T) {
	for _, c := range []struct {
		source string
		resize int
		want   string
	}{
		{"cifar1o", 0, `did you mean "cifar10"`},
		{"no/such", 0, "no/such: no such file"},
		{"testdata/make.py", 0, "the formats are"},
		{"testdata/formats.tar.gz", 0, "unpack it and name one"},
		{datasets.Sample, -1, "from 1 to 1024"},
		{datasets.Sample, 1024, "limit of 4 GiB"},
	} {
		_, err := Open(t.Context(), c.source, Options{Resize: c.resize})
		testkit.Refused(t, err, c.want)
	}
}

func TestMixedSizesOpenWithResize(t *testing.T) {
	root := tree{"a/1.png": blank(t, 3, 1025), "b/1.png": blank(t, 5, 2)}.folder(t)
	same(t, "images", open(t, root, Options{Resize: 2}).Test, &Images{Shape: Shape{1, 2, 2}, Pixels: make([]uint8, 8), Labels: []int{0, 1}})
}

func TestLinksAndSparseFilesInArchives(t *testing.T) {
	for kind, want := range map[byte]string{tar.TypeLink: "", tar.TypeSymlink: "symbolic link", tar.TypeGNUSparse: "sparse"} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		testkit.OK(t, w.WriteHeader(&tar.Header{Name: "train.bin", Size: 3074}))
		_, err := w.Write(make([]byte, 3074))
		testkit.OK(t, err)
		testkit.OK(t, w.WriteHeader(&tar.Header{Name: "test.bin", Linkname: "train.bin", Typeflag: kind, Format: tar.FormatGNU}))
		testkit.OK(t, w.Close())
		if set, err := Open(t.Context(), tree{"a.tar": archive.Bytes()}.folder(t), Options{}); want != "" {
			testkit.Refused(t, err, "test.bin", want)
		} else {
			testkit.OK(t, err)
			same(t, "a hard link", set.Test, set.Train)
		}
	}
}

func TestArchivesWriteNothing(t *testing.T) {
	archive := layouts(t)["grey/idx"].with(tree{"../../outside": {1}}).archive(t)
	t.Chdir(filepath.Dir(archive))
	before, _ := filepath.Glob("../*")
	open(t, archive, Options{})
	after, _ := filepath.Glob("../*")
	if beside, _ := os.ReadDir("."); len(beside) != 1 || !slices.Equal(before, after) {
		t.Fatal("files appeared:", beside, after)
	}
}

func TestWholeNumbersUpToOneAreRefused(t *testing.T) {
	const n = 200
	pixels, labels := make([]uint8, n), make([]int64, n)
	pixels[0] = 1
	_, err := Open(t.Context(), saved(t, array("x", pixels, n, 1, 1), array("y", labels, n)).folder(t), Options{})
	testkit.Refused(t, err, "a.npz", "nearly black", "floats")
	pixels[n-1] = 2
	same(t, "a brighter last image", open(t, saved(t, array("x", pixels, n, 1, 1), array("y", labels, n)).folder(t), Options{}).Test.Pixels, pixels)
}
