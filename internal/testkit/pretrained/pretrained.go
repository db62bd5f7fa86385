// Package pretrained gives tests the three published checkpoints under ADVGAP_TEST_DATA.
package pretrained

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

var published = map[string]struct {
	file, example string
	mean, std     []float64
}{
	"resnet20": {"akamaster/resnet20-12fca82f.th", "", []float64{0.485, 0.456, 0.406}, []float64{0.229, 0.224, 0.225}},
	"resnet2b": {"abcrown/resnet2b.pth", "resnet2b.yaml", []float64{0.4914, 0.4822, 0.4465}, []float64{0.2471, 0.2435, 0.2616}},
	"lenet":    {"advertorch/mnist_lenet5_advtrained.pt", "lenet-advertorch.yaml", nil, nil},
}

// Load imports "resnet20" or "resnet2b" (CIFAR-10) or "lenet" (MNIST) with its
// normalisation. It skips the test where ADVGAP_TEST_DATA is unset.
func Load(t testing.TB, s *torch.Session, name string) *models.Model {
	t.Helper()
	source := published[name]
	path := testkit.Data(t, "checkpoints/"+source.file)
	a, err := models.Spec{Arch: name}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
	if source.example != "" {
		a, err = models.ReadArchitecture(filepath.Join(root(t), "examples", source.example))
	}
	testkit.OK(t, err)
	m, err := checkpoint.Import(s, path, a, models.Normalization{Mean: source.mean, Std: source.std})
	testkit.OK(t, err)
	return m
}

// root finds the repository from the folder that a test runs in.
func root(t testing.TB) string {
	dir, err := os.Getwd()
	testkit.OK(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}
