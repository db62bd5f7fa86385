// Package pretrained gives tests the published checkpoints under ADVGAP_TEST_DATA.
package pretrained

import (
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

var published = map[string]struct{ file, example, normalization string }{
	"resnet20":    {"akamaster/resnet20-12fca82f.th", "", "imagenet"},
	"resnet2b":    {"abcrown/resnet2b.pth", "resnet2b.yaml", "robust-overfitting"},
	"wong-kolter": {"wong-kolter/mnist.pth", "", "none"},
	"lenet":       {"advertorch/mnist_lenet5_advtrained.pt", "lenet-advertorch.yaml", "none"},
}

// Load imports "resnet20" or "resnet2b" (CIFAR-10) or "lenet" or "wong-kolter" (MNIST) with its
// normalisation. It skips the test where ADVGAP_TEST_DATA is unset.
func Load(t testing.TB, s *torch.Session, name string) *models.Model {
	t.Helper()
	source := published[name]
	options := importer.Options{Normalization: source.normalization}
	if source.example != "" {
		options.Arch = filepath.Join(promise.Root(t), "examples", source.example)
	}
	imported, err := importer.Import(t.Context(), s, testkit.Data(t, "checkpoints/"+source.file), options)
	testkit.OK(t, err)
	return imported.Model
}
