// Package checkpoint reads and writes model files.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const (
	formatVersion = 1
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
}

type header struct {
	Version int `json:"format_version"`
	Description
}

// Save writes a model as one safetensors file, whole or not at all.
func Save(path string, m *models.Model, provenance Provenance) error {
	text, err := json.Marshal(header{formatVersion, Description{m.Architecture, m.Normalization, m.Classes, m.Resize, provenance}})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return tensorfile.Write(path, m.Weights, map[string]string{metadataKey: string(text), "format": "pt"})
}

// Describe checks a model file and returns its description. It needs no session.
func Describe(path string) (Description, error) {
	description, _, err := read(path)
	return description, fault.In(path, err)
}

// Load reads a model file onto the session's device.
func Load(s *torch.Session, path string) (*models.Model, error) {
	d, tensors, err := read(path)
	if err != nil {
		return nil, fault.In(path, err)
	}
	weights := models.Weights{}
	for key, raw := range tensors {
		weights[key] = raw.Upload(s).To(torch.Float32)
	}
	m := models.Assemble(s, d.Architecture, d.Normalization, weights)
	m.Classes, m.Resize = d.Classes, d.Resize
	return m, nil
}

func read(path string) (Description, map[string]tensorfile.Raw, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Description{}, nil, err
	}
	tensors, metadata, err := tensorfile.Parse(content)
	if err != nil {
		return Description{}, nil, err
	}
	d, err := parseHeader(metadata[metadataKey])
	if err != nil {
		return d, nil, err
	}
	shapes := map[string][]int{}
	for key, raw := range tensors {
		shapes[key] = raw.Shape
	}
	return d, tensors, d.Architecture.Check(shapes)
}

func parseHeader(text string) (Description, error) {
	if text == "" {
		return Description{}, errors.New("it holds tensors but no architecture; make a model of it with advgap import")
	}
	var h header
	err := json.Unmarshal([]byte(text), &h)
	switch {
	case h.Version > formatVersion:
		err = fmt.Errorf("it has format version %d, and this advgap reads up to %d; upgrade advgap", h.Version, formatVersion)
	case err != nil:
		err = fmt.Errorf("its metadata is damaged: %w", err)
	default:
		if err = h.Architecture.Validate(); err == nil {
			err = h.Normalization.Check(h.Architecture.Input[0])
		}
	}
	return h.Description, err
}
