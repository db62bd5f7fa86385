package data

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/testkit"
)

func npy(t *testing.T, a npz.Array) []byte {
	var file bytes.Buffer
	testkit.OK(t, a.WriteNPY(&file))
	return file.Bytes()
}

func TestArraysUnderOtherNames(t *testing.T) {
	want := pattern(3, 0, 0, 1)
	x, y := array("image", want.Pixels, 2, 3, 32, 32), array("label", []int64{0, 1}, 2)
	same(t, "image and label", open(t, saved(t, x, y).folder(t), Options{}).Test, want)
	pair := tree{"X.npy": npy(t, x), "y.npy": npy(t, y)}
	same(t, "two files", open(t, pair.folder(t), Options{}).Test, want)
	same(t, "one of the two", open(t, pair.folder(t)+"/X.npy", Options{}).Test, want)
	same(t, "a split", open(t, tree{"x_train.npy": npy(t, x), "y_train.npy": npy(t, y)}.folder(t), Options{}).Train, want)
	same(t, "beside a set", open(t, layouts(t)["grey/idx"].with(pair).folder(t), Options{}).Test.Len(), 3)

	_, err := Open(t.Context(), pair.with(tree{"y.npy": nil}).folder(t), Options{})
	testkit.Refused(t, err, "only one of x and y")
	_, err = Open(t.Context(), pair.with(tree{"X.npy": pair["X.npy"][:999]}).folder(t), Options{})
	testkit.Refused(t, err, "X.npy", "cut short")
}

func TestRoundingBeyondTheRangeIsTolerated(t *testing.T) {
	labels := array("y", []int64{0}, 1)
	root := saved(t, array("x", []float32{1.0000001, -1e-7, 0.3}, 1, 1, 3), labels).folder(t)
	same(t, "clipped", open(t, root, Options{}).Test.Floats, []float32{1, 0, 0.3})
	_, err := Open(t.Context(), saved(t, array("x", []float32{1.001}, 1, 1, 1), labels).folder(t), Options{})
	testkit.Refused(t, err, "1.001 is outside")
}

func TestArrayLabelsFromOneAreDoubted(t *testing.T) {
	root := saved(t, array("x", make([]uint8, 4), 4, 1, 1), array("y", []int64{1, 2, 2, 1}, 4)).folder(t)
	same(t, "a warning", strings.Contains(open(t, root, Options{}).Warnings[0], "`label_offset` -1"), true)
	same(t, "with the offset", len(open(t, root, Options{Labels: Labels{LabelOffset: -1}}).Warnings), 0)
}

func TestTooManyImagesAreRefusedByTheirHeader(t *testing.T) {
	const n = maxImages + 1
	header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d, 1, 1)}", n)
	start := fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%s", len(header), header)
	root := tree{"x.npy": start, "y.npy": npy(t, array("y", []int64{0}, 1))}.folder(t)
	testkit.OK(t, os.Truncate(root+"/x.npy", int64(len(start)+n)))
	_, err := Open(t.Context(), root, Options{})
	testkit.Refused(t, err, "x.npy", "past the limit")
}
