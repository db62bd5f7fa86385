package data

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

func TestStreamedImagesEqualLoadedOnes(t *testing.T) {
	for name, files := range layouts(t) {
		folder := files.folder(t)
		whole, streamed := open(t, folder, Options{Resize: 20}).Train, open(t, folder, Options{Resize: 20, Stream: true}).Train
		same(t, name+" holds no pixels", len(streamed.Pixels)+len(streamed.Floats), 0)
		same(t, name+" statistics", testkit.Must(streamed.Measure(context.Background())), testkit.Must(whole.Measure(context.Background())))
		pick := func(im *Images) *Images { return im.First(5).Select([]int{4, 0, 3, 1}).Select([]int{3, 2, 0}) }
		start := 0
		for batch, err := range pick(streamed).Batches(2) {
			testkit.OK(t, err)
			same(t, name+" batch", batch, unnamed(pick(whole).between(start, min(start+2, 3))))
			start += batch.Len()
		}
		same(t, name+" images", start, 3)
	}
}

func TestNothingIsDecodedUntilItIsUsed(t *testing.T) {
	dot := blank(t, 4, 4)
	for _, files := range []tree{
		{"a/1.png": dot, "a/2.png": dot, "b/3.png": dot[:len(dot)/2+10]},
		saved(t, array("x", []float32{0, 0.5, 7}, 3, 1, 1), array("y", []int64{0, 0, 1}, 3)),
	} {
		root := files.folder(t)
		images := open(t, root, Options{Stream: true}).Test
		same(t, "the labels", images.Labels, []int{0, 0, 1})
		same(t, "within the limit", loaded(t, images.First(2)).Len(), 2)
		_, err := images.Load(t.Context())
		testkit.Refused(t, err, root)
	}
}

// counted returns images of one byte each, and how many times one has been read.
func counted(n int) (*Images, *atomic.Int64) {
	reads := new(atomic.Int64)
	return Stream(&Images{Shape: Shape{1, 1, 1}, Labels: make([]int, n)}, false, func(i int) ([]uint8, []float32, error) {
		reads.Add(1)
		return []uint8{uint8(i)}, nil, nil
	}), reads
}

func TestReadingStaysOneBatchAhead(t *testing.T) {
	images, reads := counted(1000)
	used := 0
	for batch, err := range images.Batches(10) {
		testkit.OK(t, err)
		if used += batch.Len(); reads.Load() > int64(used+10) {
			t.Fatalf("%d images were read for the first %d", reads.Load(), used)
		}
	}
	same(t, "reads", reads.Load(), int64(1000))
}

func TestASmallSetIsDecodedOnce(t *testing.T) {
	images, reads := counted(100)
	testkit.Must(images.withCache().Measure(context.Background()))
	same(t, "a selection", loaded(t, images.Select([]int{9, 3})).Pixels, []uint8{9, 3})
	same(t, "reads", reads.Load(), int64(100))
}

func TestFloatsAfterBytes(t *testing.T) {
	values := []float32{0.2, 0.25, 1}
	root := saved(t, array("x", values, 3, 1, 1), array("y", []int64{0, 1, 0}, 3)).folder(t)
	same(t, "values", open(t, root, Options{}).Test.Floats, values)
}

func TestASetLargerThanMemoryOpens(t *testing.T) {
	set := open(t, datasets.Sample, Options{Resize: 1024, Stream: true})
	same(t, "bytes", set.Train.Bytes(), 5000<<20)
	same(t, "the first image", len(loaded(t, set.Train.First(1)).Pixels), 1<<20)
}
