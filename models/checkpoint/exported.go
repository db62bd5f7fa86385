package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/pt2"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// assumedKey marks, in its provenance, a model that was imported with nothing to say which normalisation it expects.
const assumedKey = "normalization_assumed"

// An exported is a program with its tensors, as it comes from a file of torch.export.
type exported struct {
	Description
	source  program.Program
	tensors []torchfile.Tensor
}

func readExported(path string, content []byte, o Options) (*exported, error) {
	file, err := pt2.Parse(content, pt2.Options(o))
	if err != nil {
		return nil, err
	}
	e := &exported{source: file.Program, tensors: file.Tensors}
	e.Normalization = models.Normalization{Mean: file.Mean, Std: file.Std}
	e.AnySize, e.Unnormalized = file.AnySize, file.Mean == nil
	if e.Architecture, err = architectureOf(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), file.Program); err != nil {
		return nil, err
	}
	return e, e.check()
}

func architectureOf(name string, p program.Program) (a models.Architecture, err error) {
	a = models.Architecture{Name: torchfile.Printable(name), Input: p.Steps[0].Shape[1:], Layers: models.Sequence{}, Program: &models.Program{}}
	return a, p.Into(a.Program)
}

// verified returns the architecture in a form that is right on any batch, with the given weights.
func (e *exported) verified(s *torch.Session, weights models.Weights) (models.Architecture, error) {
	err := e.source.Verify(s, weights)
	if failure := (*torch.Error)(nil); errors.As(err, &failure) && !fault.OutOfMemory(err) {
		err = fmt.Errorf("it fails on images of its own size: %w", err)
	}
	if err != nil || !e.source.Chunked {
		return e.Architecture, err
	}
	return architectureOf(e.Architecture.Name, e.source)
}

func byKey(all []torchfile.Tensor) map[string]tensor {
	tensors := map[string]tensor{}
	for _, t := range all {
		tensors[t.Key] = tensor{Tensor: t}
	}
	return tensors
}

// importExported makes a model of a program, with the normalisation that it has, that the options give, or that fits their data.
func (job *importer) importExported(ctx context.Context, e *exported) (*contender, error) {
	if job.Key != "" || job.Arch != "" || job.Activation != "" {
		return nil, errors.New("a .pt2 file gives its whole network; leave `key`, `arch` and `activation` out")
	}
	a := e.Architecture
	if job.size != (imageSize{}) && job.size != (imageSize{a.Input[1], a.Input[2]}) {
		return nil, fmt.Errorf("it was exported for images of %v, and takes no others", a.InputShape())
	}
	weights, err := upload(job.session, a, byKey(e.tensors))
	if err != nil {
		return nil, err
	}
	if a, err = e.verified(job.session, weights); err != nil {
		return nil, err
	}
	norms := suitableConventions(a)
	switch own := (convention{name: "stored", mean: e.Normalization.Mean, std: e.Normalization.Std}); {
	case own.mean != nil && job.convention != nil && job.convention.mean != nil && !near(job.convention.spread(a.Input[0]), e.Normalization):
		return nil, errOwnNormalization(own)
	case own.mean != nil:
		norms = []convention{own}
	case job.convention != nil:
		norms = []convention{*job.convention}
	case job.images == nil:
		norms, job.Provenance[assumedKey] = norms[:1], true
		job.Notes = append(job.Notes, "took its input to be images in [0,1]; if it expects normalised ones, give `normalization`, or `mean` and `std`")
	}
	job.Notes = append(job.Notes, a.Program.Notes()...)
	return job.choose(ctx, weights, []models.Architecture{a}, norms)
}
