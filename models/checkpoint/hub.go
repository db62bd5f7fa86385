package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/hub"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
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
	file.tensors = map[string]tensor{}
	shapes := hub.Shapes{}
	for _, path := range r.Weights {
		tensors, err := readShard(path, load)
		if err != nil {
			return file, fmt.Errorf("its %s cannot be read: %w", filepath.Base(path), err)
		}
		for _, t := range tensors {
			if _, twice := shapes[t.Key]; twice {
				return file, fmt.Errorf("two of its shards have the tensor %s", t.Key)
			}
			if !unusedKey.MatchString(t.Key) {
				file.tensors[t.Key], shapes[t.Key] = tensor{Tensor: t}, t.Shape
			}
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

// unusedKey matches the tensors that a repository may hold, and that its library does not compute logits from.
var unusedKey = regexp.MustCompile(`\.num_batches_tracked$|^vit\.pooler\.`)

// readShard returns the tensors in one of a repository's files of weights.
func readShard(path string, load func(path string) ([]byte, error)) ([]torchfile.Tensor, error) {
	if _, err := sniffFile(path); err != nil {
		return nil, err
	}
	content, err := load(path)
	if err != nil {
		return nil, err
	}
	dicts, err := parseStateDicts(content)
	if err != nil {
		return nil, err
	}
	if len(dicts) > 1 {
		return nil, errors.New("it holds several state dicts; save the one that you mean with its library")
	}
	return dicts[0].Tensors, nil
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
