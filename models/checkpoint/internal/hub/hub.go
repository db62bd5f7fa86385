package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

// A Repository is a published model whose files are at hand.
type Repository struct {
	Files         []string // all that it is made from; the weights come last
	Normalization models.Normalization
	Preprocessing data.Preprocessing
	Classes       []string

	// Declare returns the network, given the shapes of its weights.
	Declare func(shapes Shapes) (models.Architecture, error)

	name string
	path func(file string) (string, error)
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
	r := &Repository{name: name, path: func(file string) (string, error) { return filepath.Join(name, file), nil }}
	if isRemote(name) {
		remote, err := newRemote(name)
		if err != nil {
			return nil, err
		}
		r.path = func(file string) (string, error) { return remote.path(ctx, file) }
	}
	var config struct {
		timmConfig
		transformersConfig
	}
	err := r.readJSON(configFile, &config)
	switch {
	case err != nil:
	case config.Architecture != "":
		err = r.fromTimm(config.timmConfig)
	case config.ModelType != "":
		err = r.fromTransformers(config.transformersConfig)
	default:
		err = fmt.Errorf("its %s is neither timm's, which names an architecture, nor that of transformers, which names a model_type", configFile)
	}
	if err != nil {
		return nil, err
	}
	weights, err := r.path(weightsFile)
	r.Files = append(r.Files, weights)
	return r, err
}

func (r *Repository) readJSON(file string, into any) error {
	path, err := r.path(file)
	if err != nil {
		return err
	}
	r.Files = append(r.Files, path)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("its %s cannot be read: %w", file, err)
	}
	return nil
}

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
