// Package hub reads the image classifiers that timm and transformers publish, from Hugging Face or from a folder.
package hub

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

const prefix, configFile = "hf:", "config.json"

// weightsFiles are the forms of a repository's weights, in the order that transformers prefers them.
var weightsFiles = []string{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}

// isRemote reports whether a model's name is that of a repository on the hub.
func isRemote(name string) bool { return strings.HasPrefix(name, prefix) }

// Is reports whether a model's name is that of a repository, on the hub or in a folder.
func Is(name string) bool {
	_, err := os.Stat(filepath.Join(name, configFile))
	return isRemote(name) || err == nil
}

// A Repository is a published model whose files are at hand.
type Repository struct {
	Files         []string // all that it is made from
	Weights       []string // those of them that hold its tensors
	Normalization models.Normalization
	Preprocessing data.Preprocessing
	Classes       []string

	// Declare returns the network, given the shapes of its weights.
	Declare func(shapes Shapes) (models.Architecture, error)

	name string
	// find returns the path of the first of some files that it has.
	find func(files ...string) (string, error)
}

// Shapes holds those of a state dict, by key.
type Shapes map[string][]int

// length is one dimension of a tensor, or 0.
func (s Shapes) length(key string, dim int) int {
	if dim < len(s[key]) {
		return s[key][dim]
	}
	return 0
}

// count is how many of the keys that format gives for 0, 1, 2 and so on are there.
func (s Shapes) count(format string) (n int) {
	for s[fmt.Sprintf(format, n)] != nil {
		n++
	}
	return n
}

// Open reads a repository's settings. It downloads the weights only once it knows that it can use them.
func Open(ctx context.Context, name string) (*Repository, error) {
	r := &Repository{name: name, find: folder(name).find}
	if isRemote(name) {
		remote, err := newRemote(name)
		if err != nil {
			return nil, err
		}
		r.find = func(files ...string) (string, error) { return remote.find(ctx, files...) }
	}
	config, err := r.readSettings(configFile)
	switch {
	case err != nil:
	case config.has("architecture"):
		err = r.fromTimm(config)
	case config.has("model_type"):
		err = r.fromTransformers(config)
	default:
		err = fmt.Errorf("its %s is neither timm's, which names an architecture, nor that of transformers, which names a model_type", configFile)
	}
	if err != nil {
		return nil, err
	}
	return r, r.findWeights()
}

// findWeights finds the one file of weights, or all the shards that an index names.
func (r *Repository) findWeights() error {
	path, err := r.find(weightsFiles...)
	if err != nil || filepath.Ext(path) != ".json" {
		r.Weights, r.Files = []string{path}, append(r.Files, path)
		return err
	}
	var index struct {
		Shards map[string]string `json:"weight_map"` // by the tensor's key
	}
	listing, err := r.readSettings(filepath.Base(path))
	if err == nil {
		err = listing.decode(&index)
	}
	if err != nil {
		return err
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	if len(shards) == 0 || slices.ContainsFunc(shards, func(s string) bool { return !filepath.IsLocal(s) || s != filepath.Base(s) }) {
		return fmt.Errorf("the weight_map of its %s must name files that lie beside it", listing.file)
	}
	for _, shard := range shards {
		if path, err = r.find(shard); err != nil {
			return err
		}
		r.Weights, r.Files = append(r.Weights, path), append(r.Files, path)
	}
	return nil
}

// A folder holds a repository's files.
type folder string

func (f folder) path(file string) string { return filepath.Join(string(f), file) }

func (f folder) find(files ...string) (string, error) {
	for _, file := range files {
		if _, err := os.Stat(f.path(file)); !os.IsNotExist(err) {
			return f.path(file), err
		}
	}
	return "", fmt.Errorf("it has no %s", either(files))
}

func either(files []string) string { return strings.Join(files, " or ") }

// Unsupported is the error of a model that has to come through torch.export.
type Unsupported struct {
	Reason string
	Python []string // the lines that export it
}

func (u Unsupported) Error() string {
	return fmt.Sprintf("%s; these lines of Python export it as model.pt2, which advgap takes:\n\n%s\n", u.Reason, strings.Join(u.Python, "\n"))
}

// quote is the only way that a repository's text enters Python. Go's escapes are Python's too.
func quote(text string) string { return strconv.QuoteToASCII(text) }

// exportLines end a recipe that has set model, mean, std, size and processor.
// The Normalize outside v2 branches on a tensor's values, which torch.export cannot record.
var exportLines = []string{
	"whole = torch.nn.Sequential(torchvision.transforms.v2.Normalize(mean, std), model).eval()",
	`torch.export.save(torch.export.export(whole, (torch.rand(2, *size),)), "model.pt2")`,
	`print("Give advgap the resize, crop and interpolation of", processor)`,
}
