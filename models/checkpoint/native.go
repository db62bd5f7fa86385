// Package checkpoint reads and writes model files. advgap's own is one
// safetensors file that describes itself. [Export] writes a PyTorch state dict.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
)

const formatVersion = 3 // A model is written in the first version that can hold it.

// Provenance says how a model was made, in values that JSON can hold.
type Provenance map[string]any

// A Description is all that a model file says of itself, besides its weights.
type Description struct {
	Architecture  models.Architecture  `json:"architecture"`
	Normalization models.Normalization `json:"normalization"`
	Classes       []string             `json:"classes,omitempty"`
	Resize        bool                 `json:"resize,omitempty"`
	Provenance    Provenance           `json:"provenance,omitempty"`
	Preprocessing data.Preprocessing   `json:"preprocessing,omitzero"`
	Samples       int                  `json:"samples,omitempty"` // further sets of weights

	// These are found as the file is read, and are not stored.
	AnySize      bool `json:"-"` // whether its height or width is dynamic, so that [Options] may give another size
	Unnormalized bool `json:"-"` // whether no normalisation was found at its start

	Signature Signature `json:"-"`

	Access Access `json:"-"` // Only with Graph is there an Architecture.
	limit  string // why the access is not Graph, and what to do about it
}

type header struct {
	Version int `json:"format_version"`
	Description
	unlisted
}

// ErrForeign marks a file that is not yet a model, and that advgap import may read.
var ErrForeign = errors.New("make a model of it with advgap import")

// Save writes a model as one safetensors file, whole or not at all.
func Save(path string, m *models.Model, provenance Provenance) error {
	text, err := describe(m, provenance, unlisted{}, len(m.Samples))
	if err != nil {
		return err
	}
	return tensorfile.Write(path, withSamples(m), map[string]string{torchfile.NoteKey: text, "format": "pt"})
}

func describe(m *models.Model, provenance Provenance, u unlisted, samples int) (string, error) {
	h := header{m.Architecture.FormatVersion(), Description{
		Architecture: m.Architecture, Normalization: m.Normalization, Classes: m.Classes,
		Provenance: provenance, Preprocessing: m.Preprocessing, Samples: samples,
	}, u}
	if samples > 0 {
		h.Version = max(h.Version, 3)
	}
	if h.Resize = m.Preprocessing == m.Architecture.Resizing(); h.Resize {
		h.Preprocessing = data.Preprocessing{}
	} else if m.Preprocessing != (data.Preprocessing{}) {
		h.Version = max(h.Version, 2)
	}
	text, err := json.Marshal(h)
	if err != nil {
		return "", fmt.Errorf("describing %s: %w", m.Architecture.Name, err)
	}
	return string(text), nil
}

// ParseHeader reads the description that [Save] or [Export] put in a file.
func ParseHeader(text string) (Description, error) {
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
	if err != nil {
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

func init() { register(format{matches: startsAs(tensorfile.Sniff), read: readNative, stateDict: true}) }

func readNative(path string, _ Options, load loader) (modelFile, error) {
	content, err := load(path)
	if err != nil {
		return modelFile{}, err
	}
	dicts, err := torchfile.StateDicts(content)
	if err != nil {
		return modelFile{}, err
	}
	d, err := ParseHeader(dicts[0].Note)
	if err != nil {
		return modelFile{}, err
	}
	d.Unnormalized = d.Provenance[AssumedKey] == true
	tensors := byKey(dicts[0].Tensors)
	samples, err := takeSamples(d, tensors)
	return graphFile(d, tensors).with(samples), cmp.Or(err, CheckShapes(d.Architecture, tensors))
}

// Apply gives a model the classes and the preprocessing of its description.
func (d Description) Apply(m *models.Model) {
	if m.Classes, m.Preprocessing = d.Classes, d.Preprocessing; d.Resize {
		m.Preprocessing = m.Architecture.Resizing()
	}
}
