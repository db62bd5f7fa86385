package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/hub"
)

// Files lists the files that a model is made from. A model is one file, or else a repository of timm or
// transformers: a folder, or hf:OWNER/NAME, which is downloaded if Hugging Face's cache lacks it.
func Files(ctx context.Context, model string) ([]string, error) {
	if !hub.Is(model) {
		return []string{model}, nil
	}
	r, err := hub.Open(ctx, model)
	if err != nil {
		return nil, fault.In(model, err)
	}
	return r.Files, nil
}

func readRepository(ctx context.Context, name string, load func(path string) ([]byte, error)) (file modelFile, err error) {
	r, err := hub.Open(ctx, name)
	if err != nil {
		return file, err
	}
	weights := r.Files[len(r.Files)-1]
	if _, err := sniffFile(weights); err != nil {
		return file, fmt.Errorf("its model.safetensors cannot be read: %w", err)
	}
	content, err := load(weights)
	if err != nil {
		return file, err
	}
	dicts, err := parseStateDicts(content)
	if err != nil {
		return file, err
	}
	file.tensors = map[string]tensor{}
	shapes := hub.Shapes{}
	for _, t := range dicts[0].Tensors {
		if !strings.HasSuffix(t.Key, ".num_batches_tracked") {
			file.tensors[t.Key], shapes[t.Key] = tensor{Tensor: t}, t.Shape
		}
	}
	if file.Architecture, err = r.Declare(shapes); err != nil {
		return file, err
	}
	file.Normalization, file.Preprocessing, file.Provenance = r.Normalization, r.Preprocessing, Provenance{"imported_from": name}
	// ImageNet's data sets name its classes by their identifiers, and a repository names them in words.
	if len(r.Classes) == file.Architecture.Classes() && len(r.Classes) != len(datasets.ImageNet) && !strings.HasPrefix(r.Classes[0], "LABEL_") {
		file.Classes = r.Classes
	}
	if err := file.check(); err != nil {
		return file, err
	}
	return file, checkShapes(file.Architecture, file.tensors)
}

// importRepository makes a model of a repository, which leaves nothing to choose.
func (job *importer) importRepository(ctx context.Context, name string) (*contender, error) {
	if job.Key != "" || job.Arch != "" || job.Activation != "" || job.convention != nil || job.size != (imageSize{}) {
		return nil, errors.New("it brings its own network, size and normalisation; leave those settings out")
	}
	file, err := readRepository(ctx, name, os.ReadFile)
	if err != nil {
		return nil, err
	}
	weights, err := upload(job.session, file.Architecture, file.tensors)
	if err != nil {
		return nil, err
	}
	job.Provenance = file.Provenance
	own := convention{name: "stored", mean: file.Normalization.Mean, std: file.Normalization.Std}
	winner, err := job.choose(ctx, weights, []models.Architecture{file.Architecture}, []convention{own})
	if err == nil {
		winner.model.Classes, winner.model.Preprocessing = file.Classes, file.Preprocessing
	}
	return winner, err
}
