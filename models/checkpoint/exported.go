package checkpoint

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/pt2"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// AssumedKey marks, in its provenance, a model that was imported with nothing to say which normalisation it expects.
const AssumedKey = "normalization_assumed"

func init() { register(format{matches: isArchive(torchfile.IsExported), read: readExported}) }

// readExported reads a file of torch.export.
func readExported(path string, o Options, load loader) (modelFile, error) {
	content, err := load(path)
	if err != nil {
		return modelFile{}, err
	}
	file, err := pt2.Parse(content, pt2.Options{Output: o.Output, Height: o.Input.Height, Width: o.Input.Width})
	if err != nil {
		return modelFile{}, err
	}
	n := models.Normalization{Mean: file.Mean, Std: file.Std}
	return programFile(path, Description{AnySize: file.AnySize}, &file.Program, file.Tensors, n)
}

// programFile returns a model that has been translated to a program. n is the normalisation that it began with.
func programFile(path string, d Description, p *program.Program, tensors []torchfile.Tensor,
	n models.Normalization) (_ modelFile, err error) {
	d.Normalization, d.Unnormalized = n, n.Mean == nil
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if d.Architecture, err = architectureOf(name, *p); err != nil {
		return modelFile{}, err
	}
	return graphFile(d, byKey(tensors), func(s *torch.Session, weights models.Weights) (models.Architecture, error) {
		return verified(s, d.Architecture, p, weights)
	}), d.check()
}

func architectureOf(name string, p program.Program) (a models.Architecture, err error) {
	a = models.Architecture{Name: torchfile.Printable(name), Input: p.Steps[0].Shape[1:], Layers: models.Sequence{}, Program: &models.Program{}}
	return a, p.Into(a.Program)
}

// verified returns the architecture in a form that is correct on any batch, with the given weights.
func verified(s *torch.Session, a models.Architecture, source *program.Program, weights models.Weights) (models.Architecture, error) {
	err := source.Verify(s, weights)
	if failure := (*torch.Error)(nil); errors.As(err, &failure) && !fault.OutOfMemory(err) {
		err = fmt.Errorf("it fails on images of its own size: %w", err)
	}
	if err != nil || !source.Chunked {
		return a, err
	}
	return architectureOf(a.Name, *source)
}
