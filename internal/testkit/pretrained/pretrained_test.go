package pretrained

import (
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// The counts were measured with PyTorch 2.13. Those of whole test sets are the
// accuracies that the models' authors publish.

func TestFirstThousand(t *testing.T) {
	checkCounts(t, 1000, map[string]int{"resnet20": 909, "resnet2b": 679, "lenet": 982})
}

func TestWholeTestSets(t *testing.T) {
	testkit.Slow(t)
	checkCounts(t, 10000, map[string]int{"resnet20": 9173, "resnet2b": 6925, "lenet": 9864})
}

func checkCounts(t *testing.T, n int, counts map[string]int) {
	cifar, mnist := testImages(t, "data/cifar-10-sample.tar.gz"), testImages(t, "data/mnist")
	for name, im := range map[string]*data.Images{"resnet20": cifar, "resnet2b": cifar, "lenet": mnist} {
		testkit.Run(t, func(s *torch.Session) {
			const batch = 100
			classify, correct := Load(t, s, name).Freeze(torch.Float32), 0
			for i := 0; i < n; i += batch {
				s.Do(func() {
					pixels := im.Pixels[i*im.Shape.Size():][:batch*im.Shape.Size()]
					x := torch.New(s, pixels, batch, im.Shape.Channels, im.Shape.Height, im.Shape.Width).To(torch.Float32).Div(255)
					correct += int(classify(x).ArgMax(1).Eq(torch.New(s, im.Labels[i:][:batch])).Sum().Item())
				})
			}
			if correct != counts[name] {
				t.Errorf("%s gets %d of %d right, want %d", name, correct, n, counts[name])
			}
		})
	}
}

func testImages(t *testing.T, path string) *data.Images {
	set, err := data.Open(t.Context(), testkit.Data(t, path), data.Options{})
	testkit.OK(t, err)
	return set.Test
}
