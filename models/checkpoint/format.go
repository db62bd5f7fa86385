package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A format is one way to store a model. Each registers itself in its own file, and no two match the same path.
type format struct {
	matches func(path string) bool
	files   func(ctx context.Context, path string) ([]string, error) // nil means the path alone
	read    func(path string, o Options, load loader) (modelFile, error)

	stateDict bool // whether its files are state dicts too
}

// A loader returns a file's content. The content is not valid after a modelFile is described or opened.
type loader func(path string) ([]byte, error)

// A modelFile is a model that has been read and checked, but is not yet on a device.
type modelFile struct {
	Description
	open func(*torch.Session) (Opened, error)
}

var formats []format

func register(f format) { formats = append(formats, f) }

// formatOf returns the format of a path. If none matches, the result's read says what the path is.
func formatOf(path string) format {
	if i := slices.IndexFunc(formats, func(f format) bool { return f.matches(path) }); i >= 0 {
		return formats[i]
	}
	return format{stateDict: true, read: func(path string, _ Options, load loader) (modelFile, error) {
		_, err := readShard(path, load)
		if err == nil || errors.Is(err, errSeveralDicts) {
			err = fmt.Errorf("this is a PyTorch checkpoint; %w", ErrForeign)
		}
		return modelFile{}, err
	}}
}

// IsStateDict reports whether a path is of no format that gives a whole model in another way than by a state dict.
func IsStateDict(path string) bool { return formatOf(path).stateDict }

// graphFile returns a model whose layers are known. Each of verify may replace its architecture, given the weights.
func graphFile(d Description, tensors map[string]torchfile.Tensor, verify ...func(*torch.Session, models.Weights) (models.Architecture, error)) modelFile {
	d.Access = Graph
	return modelFile{d, func(s *torch.Session) (Opened, error) {
		weights, err := Upload(s, d.Architecture, tensors)
		for i := 0; err == nil && i < len(verify); i++ {
			d.Architecture, err = verify[i](s, weights)
		}
		if err != nil {
			return Opened{}, err
		}
		m := models.Assemble(s, d.Architecture, d.Normalization, weights)
		d.Apply(m)
		opened := Opening(m)
		opened.Description = d
		return opened, nil
	}}
}

// Options settle what a model's file leaves open. A file ignores those that it has no use for.
type Options struct {
	Output string     // picks the logits among several outputs, by name or by position from 0
	Input  data.Shape // of the images that the model will be shown

	// A model that is only a function is tried on Sample, a few real images, or else on a pattern.
	Sample *data.Images
	// Classes is the data's number, for a model that gives only labels. 0 means that it is not known.
	Classes int
}

// Files lists the files that a model is made from. It downloads hf:OWNER/NAME if Hugging Face's cache lacks it.
func Files(ctx context.Context, path string) ([]string, error) {
	f := formatOf(path)
	if f.files == nil {
		return []string{path}, nil
	}
	files, err := f.files(ctx, path)
	return files, fault.In(path, err)
}

// Describe checks a model file and returns its description. It needs no session, and reads no weights.
func Describe(path string) (Description, error) { return Options{}.Describe(path) }

// Describe is [Describe] with these options.
func (o Options) Describe(path string) (Description, error) {
	var mapped [][]byte
	defer func() {
		for _, content := range mapped {
			_ = unix.Munmap(content) // It fails only if nothing was mapped.
		}
	}()
	file, err := formatOf(path).read(path, o, func(path string) ([]byte, error) {
		content, err := mapFile(path)
		mapped = append(mapped, content)
		return content, err
	})
	return file.Description, fault.In(path, err)
}

// Open reads a model of any format onto the session's device, until the current scope ends.
func (o Options) Open(s *torch.Session, path string) (Opened, error) { return o.open(s, path, Labels) }

func (o Options) open(s *torch.Session, path string, needed Access) (Opened, error) {
	defer debug.FreeOSMemory() // Otherwise the file's bytes stay resident beside the tensors.
	file, err := formatOf(path).read(path, o, os.ReadFile)
	if err := cmp.Or(err, file.Need(needed, "this")); err != nil {
		return Opened{}, fault.In(path, err)
	}
	opened, err := file.open(s)
	return opened, fault.In(path, err)
}

// Load is [Options.Open] for a model whose layers are known: advgap's own file, one of torch.export or ONNX,
// or a repository.
func Load(s *torch.Session, path string) (*models.Model, error) { return Options{}.Load(s, path) }

// Load is [Load] with these options.
func (o Options) Load(s *torch.Session, path string) (*models.Model, error) {
	opened, err := o.open(s, path, Graph)
	return opened.Network, err
}
