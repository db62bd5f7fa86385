// Package checkpoint reads and writes model files. advgap's own is one
// safetensors file that describes itself; [Import] and [Export] go between that
// and PyTorch's state dicts.
package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/hub"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

const (
	formatVersion = 3 // A model is written in the first version that can hold it.
	metadataKey   = "advgap"
)

// Provenance says how a model was made, in values that JSON can hold.
type Provenance map[string]any

// A Description is all that a model file holds besides its weights.
type Description struct {
	Architecture  models.Architecture  `json:"architecture"`
	Normalization models.Normalization `json:"normalization"`
	Classes       []string             `json:"classes,omitempty"`
	Resize        bool                 `json:"resize,omitempty"`
	Provenance    Provenance           `json:"provenance,omitempty"`
	Preprocessing data.Preprocessing   `json:"preprocessing,omitzero"`

	// These two are true only of a file of torch.export, or the second of a model that was imported from one.
	AnySize      bool `json:"-"` // whether its height or width is dynamic, so that [Options] may give another size
	Unnormalized bool `json:"-"` // whether no normalisation was found at its start
}

// Options settle what a file of torch.export leaves open. Other files ignore them.
type Options struct {
	// Output picks the logits among several outputs, by name or by position from 0. A file with one output ignores it.
	Output string
	// Height and Width are the size of the images that the model will be shown. Only a dynamic side follows them.
	Height, Width int
}

type header struct {
	Version int `json:"format_version"`
	Description
	unlisted
}

// ErrForeign marks a file that is not yet a model, and that [List] and [Import] may read.
var ErrForeign = errors.New("make a model of it with advgap import")

// Save writes a model as one safetensors file, whole or not at all.
func Save(path string, m *models.Model, provenance Provenance) error {
	text, err := describe(m, provenance, unlisted{})
	if err != nil {
		return err
	}
	return tensorfile.Write(path, m.Weights, map[string]string{metadataKey: text, "format": "pt"})
}

func describe(m *models.Model, provenance Provenance, u unlisted) (string, error) {
	h := header{m.Architecture.Program.FormatVersion(), Description{
		Architecture: m.Architecture, Normalization: m.Normalization, Classes: m.Classes,
		Resize: m.Resize, Provenance: provenance, Preprocessing: m.Preprocessing,
	}, u}
	if m.Preprocessing != (data.Preprocessing{}) {
		h.Version = max(h.Version, 2)
	}
	text, err := json.Marshal(h)
	if err != nil {
		return "", fmt.Errorf("describing %s: %w", m.Architecture.Name, err)
	}
	return string(text), nil
}

// Describe checks a model file and returns its description. It needs no session, and reads only the file's header.
func Describe(path string) (Description, error) { return Options{}.Describe(path) }

// Describe is [Describe] with these options.
func (o Options) Describe(path string) (Description, error) {
	var mapped []byte
	defer func() { _ = unix.Munmap(mapped) }() // It fails only if nothing was mapped.
	file, err := o.read(path, func(path string) (content []byte, err error) {
		mapped, err = mapFile(path)
		return mapped, err
	})
	return file.Description, fault.In(path, err)
}

// Load reads a model file, a file of torch.export, or a repository as [Files] takes it, onto the session's device.
func Load(s *torch.Session, path string) (*models.Model, error) { return Options{}.Load(s, path) }

// Load is [Load] with these options.
func (o Options) Load(s *torch.Session, path string) (*models.Model, error) {
	defer debug.FreeOSMemory() // or the file's bytes stay resident beside the tensors
	file, err := o.read(path, os.ReadFile)
	if err != nil {
		return nil, fault.In(path, err)
	}
	weights, err := upload(s, file.Architecture, file.tensors)
	if err == nil && file.exported != nil {
		file.Architecture, err = file.exported.verified(s, weights)
	}
	if err != nil {
		return nil, fault.In(path, err)
	}
	m := models.Assemble(s, file.Architecture, file.Normalization, weights)
	m.Classes, m.Resize, m.Preprocessing = file.Classes, file.Resize, file.Preprocessing
	return m, nil
}

// A modelFile is a file that needs no import.
type modelFile struct {
	Description
	tensors  map[string]tensor
	exported *exported // if it is one of torch.export
}

func (o Options) read(path string, load func(path string) ([]byte, error)) (file modelFile, err error) {
	if hub.Is(path) {
		return readRepository(context.Background(), path, load)
	}
	head, err := sniffFile(path)
	if err != nil {
		return file, err
	}
	if IsScript(path) {
		return file, errors.New("this is TorchScript, a program whose layers advgap cannot see; advgap eval and advgap transfer take it as it is; " +
			"for anything else, save it with torch.export, or import its state_dict")
	}
	content, err := load(path)
	switch {
	case err != nil:
		return file, err
	case torchfile.IsExported(content):
		e, err := readExported(path, content, o)
		if err != nil {
			return file, err
		}
		return modelFile{e.Description, byKey(e.tensors), e}, nil
	case !tensorfile.Sniff(head):
		_, err := parseStateDicts(content) // TorchScript that is cut short looks the same.
		return file, cmp.Or(err, fmt.Errorf("this is a PyTorch checkpoint; %w", ErrForeign))
	}
	dicts, err := parseStateDicts(content)
	if err != nil {
		return file, err
	}
	if file.Description, err = parseHeader(dicts[0].Note); err != nil {
		return file, err
	}
	file.tensors, file.Unnormalized = byKey(dicts[0].Tensors), file.Provenance[assumedKey] == true
	return file, checkShapes(file.Architecture, file.tensors)
}

func parseHeader(text string) (Description, error) {
	if text == "" {
		return Description{}, fmt.Errorf("it holds tensors but no architecture; %w", ErrForeign)
	}
	var version struct {
		Number int `json:"format_version"`
	}
	if json.Unmarshal([]byte(text), &version) == nil && version.Number > formatVersion {
		return Description{}, fmt.Errorf("it has format version %d, and this advgap reads up to %d; upgrade advgap", version.Number, formatVersion)
	}
	var h header
	err := json.Unmarshal([]byte(text), &h)
	if err == nil {
		err = h.check()
	}
	if random := (program.RandomError{}); errors.As(err, &random) {
		return Description{}, fmt.Errorf("in the .pt2 file that it was imported from, %w", random)
	} else if err != nil {
		return Description{}, fmt.Errorf("its metadata is damaged: %w", err)
	}
	return h.Description, nil
}

func (d Description) check() error {
	if err := d.Architecture.Validate(); err != nil {
		return err
	}
	if classes := d.Architecture.Classes(); d.Classes != nil && len(d.Classes) != classes {
		return fmt.Errorf("it names %d classes and has %d", len(d.Classes), classes)
	}
	return d.Normalization.Check(d.Architecture.Input[0])
}
