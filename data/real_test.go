package data

import (
	"context"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

func open(t *testing.T, source string, opts Options) *Set {
	t.Helper()
	set, err := Open(t.Context(), source, opts)
	testkit.OK(t, err)
	return set
}

func begins(t *testing.T, im *Images, n int, labels []int, pixel ...uint8) {
	t.Helper()
	if im.Len() != n || !slices.Equal(im.Labels[:len(labels)], labels) {
		t.Fatalf("%d images with labels %v, want %d with %v", im.Len(), im.Labels[:len(labels)], n, labels)
	}
	for c, want := range pixel {
		if got := im.Pixels[c*im.Shape.Height*im.Shape.Width]; got != want {
			t.Fatalf("channel %d of the first pixel is %d, want %d", c, got, want)
		}
	}
}

func TestBuiltInSample(t *testing.T) {
	set := open(t, "Fashion_MNIST-sample", Options{Resize: 32})
	begins(t, set.Train, 5000, []int{9, 0, 0, 3, 0, 2, 7, 2})
	begins(t, set.Test, 3000, []int{9, 2, 1, 1, 6, 1, 4, 6})
	if set.Name != datasets.Sample || set.Classes[9] != "Ankle boot" || set.Test.Shape != (Shape{1, 32, 32}) {
		t.Fatal(set.Name, set.Classes, set.Test.Shape)
	}
}

// The figures in the tests of real data were measured with NumPy and torchvision.
func TestRealCIFAR10(t *testing.T) {
	set := open(t, testkit.Data(t, "data/cifar-10-sample.tar.gz"), Options{})
	begins(t, set.Train, 10000, []int{3, 8, 1, 7, 4, 4, 5, 1}, 37, 55, 8)
	begins(t, set.Test, 10000, []int{3, 0, 1, 6, 1, 9, 0, 1}, 98, 107, 76)
	stats := testkit.Must(set.Train.Measure(context.Background()))
	for c := range 3 {
		testkit.Near(t, "mean", stats.Mean[c], []float64{0.4903, 0.4812, 0.4457}[c], 5e-5)
		testkit.Near(t, "std", stats.Std[c], []float64{0.2473, 0.2436, 0.2615}[c], 5e-5)
	}
	testkit.Near(t, "mean norm", stats.MeanNorm, 13.435, 5e-4)
	if set.Name != "cifar10" {
		t.Fatal(set.Name)
	}
}

func TestRealMNIST(t *testing.T) {
	set := open(t, testkit.Data(t, "data/mnist"), Options{})
	begins(t, set.Train, 60000, []int{5, 0, 4, 1, 9})
	begins(t, set.Test, 10000, []int{7, 2, 1, 0, 4})
}

func TestRealSVHN(t *testing.T) {
	set := open(t, testkit.Data(t, "data/svhn-sample"), Options{})
	begins(t, set.Train, 224, []int{1, 9, 2, 3, 2, 5, 9, 3, 3, 1}, 33, 30, 38)
	if zeros := slices.DeleteFunc(set.Train.Labels, func(label int) bool { return label != 0 }); len(zeros) != 10 {
		t.Fatalf("%d images of the digit 0, want 10", len(zeros))
	}
	_, err := Open(t.Context(), testkit.Data(t, "data/svhn-cut-short.mat"), Options{})
	testkit.Refused(t, err, "svhn-cut-short.mat", "cut short")
}

func TestRealClassFolders(t *testing.T) {
	set := open(t, testkit.Data(t, "data/cifar-100-sample.tar.gz"), Options{})
	official, _ := datasets.LookUp("cifar100")
	same(t, "classes", set.Classes, official.Classes)
	same(t, "sizes", []any{set.Train.Len(), set.Test.Len(), set.Test.Shape}, []any{4000, 1000, cifarShape})
}
