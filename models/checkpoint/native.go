// Package checkpoint reads and writes model files. advgap's own is one
// safetensors file that describes itself; [Import] and [Export] go between that
// and PyTorch's state dicts.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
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

// ErrForeign marks a file that is not yet a model, and that [List] and [Import] may read.
var ErrForeign = errors.New("make a model of it with advgap import")

// Save writes a model as one safetensors file, whole or not at all.
func Save(path string, m *models.Model, provenance Provenance) error {
	text, err := describe(m, provenance)
	if err != nil {
		return err
	}
	return tensorfile.Write(path, m.Weights, map[string]string{metadataKey: text, "format": "pt"})
}

func describe(m *models.Model, provenance Provenance) (string, error) {
	text, err := json.Marshal(header{formatVersion, Description{m.Architecture, m.Normalization, m.Classes, m.Resize, provenance}})
	if err != nil {
		return "", fmt.Errorf("describing %s: %w", m.Architecture.Name, err)
	}
	return string(text), nil
}

// Describe checks a model file and returns its description. It needs no session, and reads only the file's header.
func Describe(path string) (Description, error) {
	var mapped []byte
	defer func() { _ = unix.Munmap(mapped) }() // It fails only if nothing was mapped.
	description, _, err := read(path, func(path string) (content []byte, err error) {
		mapped, err = mapFile(path)
		return mapped, err
	})
	return description, fault.In(path, err)
}

// Load reads a model file onto the session's device.
func Load(s *torch.Session, path string) (*models.Model, error) {
	defer debug.FreeOSMemory() // or the file's bytes stay resident beside the tensors
	d, tensors, err := read(path, os.ReadFile)
	if err != nil {
		return nil, fault.In(path, err)
	}
	weights, err := upload(s, d.Architecture, tensors)
	if err != nil {
		return nil, fault.In(path, err)
	}
	m := models.Assemble(s, d.Architecture, d.Normalization, weights)
	m.Classes, m.Resize = d.Classes, d.Resize
	return m, nil
}

func read(path string, load func(path string) ([]byte, error)) (d Description, tensors map[string]tensor, err error) {
	head, err := sniffFile(path)
	switch {
	case err != nil:
		return d, nil, err
	case IsScript(path):
		return d, nil, errors.New("this is TorchScript, a program whose layers advgap cannot see; advgap eval and advgap transfer take it as it is; for anything else, import its state_dict")
	case !tensorfile.Sniff(head):
		_, _, err := readStateDicts(path) // TorchScript that is cut short looks the same
		return d, nil, cmp.Or(err, fmt.Errorf("this is a PyTorch checkpoint; %w", ErrForeign))
	}
	content, err := load(path)
	if err != nil {
		return d, nil, err
	}
	raws, metadata, err := tensorfile.Parse(content)
	if err != nil {
		return d, nil, err
	}
	if d, err = parseHeader(metadata[metadataKey]); err != nil {
		return d, nil, err
	}
	tensors, shapes := map[string]tensor{}, map[string][]int{}
	for key, raw := range raws {
		key = torchfile.Printable(key)
		tensors[key], shapes[key] = tensor{Tensor: torchfile.FromRaw(key, raw)}, raw.Shape
	}
	return d, tensors, d.Architecture.CheckShapes(shapes)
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
