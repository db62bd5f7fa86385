package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models/checkpoint/internal/hub"
)

// A repository is a model of timm or transformers: a folder, or hf:OWNER/NAME.
type repository struct {
	Description
	tensors map[string]torchfile.Tensor
}

func readRepository(ctx context.Context, name string, load loader) (file repository, err error) {
	r, err := hub.Open(ctx, name)
	if err != nil {
		return file, err
	}
	file.tensors = map[string]torchfile.Tensor{}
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
				file.tensors[t.Key], shapes[t.Key] = t, t.Shape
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
	return file, CheckShapes(file.Architecture, file.tensors)
}

func init() {
	register(format{
		matches: hub.Is,
		files: func(ctx context.Context, name string) ([]string, error) {
			r, err := hub.Open(ctx, name)
			if err != nil {
				return nil, err
			}
			return r.Files, nil
		},
		read: func(name string, _ Options, load loader) (modelFile, error) {
			r, err := readRepository(context.Background(), name, load)
			return graphFile(r.Description, r.tensors), err
		},
	})
}

// unusedKey matches the tensors that a repository may hold, and that its library does not compute logits from.
var unusedKey = regexp.MustCompile(`\.num_batches_tracked$|^vit\.pooler\.`)

var errSeveralDicts = errors.New("it holds several state dicts; save the one that you mean with its library")

// readShard returns the tensors in one of a repository's files of weights.
func readShard(path string, load loader) ([]torchfile.Tensor, error) {
	if _, err := torchfile.Head(path); err != nil {
		return nil, err
	}
	content, err := load(path)
	if err != nil {
		return nil, err
	}
	dicts, err := torchfile.StateDicts(content)
	if err != nil {
		return nil, err
	}
	if len(dicts) > 1 {
		return nil, errSeveralDicts
	}
	return dicts[0].Tensors, nil
}
