package checkpoint

import (
	"os"

	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"strings"
)

// Import reads the state dict in a file of torch.save as a model of a.
func Import(s *torch.Session, path string, a models.Architecture, n models.Normalization) (*models.Model, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	dicts, err := torchfile.Parse(content)
	if err != nil {
		return nil, err
	}
	shapes, weights := map[string][]int{}, models.Weights{}
	for _, t := range dicts[0].Tensors {
		if key := strings.TrimPrefix(t.Key, "module."); !strings.HasSuffix(key, ".num_batches_tracked") {
			shapes[key], weights[key] = t.Shape, t.Raw().Upload(s).To(torch.Float32)
		}
	}
	return models.Assemble(s, a, n, weights), a.Check(shapes)
}
