package models

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/yamlx"
)

// kinds holds each kind of layer under its name in an architecture file, with its default settings.
var kinds = func() map[string]Layer {
	all := map[string]Layer{"sequence": Sequence{}, "sum": Sum{}, "concat": Concat{}}
	for _, layer := range graph.Layers() {
		all[layer.Kind()] = layer
	}
	return all
}()

// Kind is the name of a layer's kind in an architecture file, such as "conv".
func Kind(layer Layer) string {
	if activation, ok := layer.(graph.Activation); ok {
		return string(activation)
	}
	for kind, example := range kinds {
		if reflect.TypeOf(example) == reflect.TypeOf(layer) {
			return kind
		}
	}
	return ""
}

func hasSettings(layer Layer) bool {
	_, isActivation := layer.(graph.Activation)
	return !isActivation && reflect.TypeOf(layer).Size() > 0
}

// ReadArchitecture reads an architecture file, which is YAML.
func ReadArchitecture(path string) (a Architecture, err error) {
	file, err := os.Open(path)
	if err != nil {
		return a, fault.In(path, err)
	}
	defer file.Close()
	document, err := yamlx.Parse(file)
	if err != nil {
		return a, fault.In(path, err)
	}
	if !yamlx.Child(document, "substitutes").IsZero() {
		return a, fault.Newf("%s is a study, not an architecture file; advgap run takes it", path)
	}
	type unchecked Architecture // a fault of the whole has no one line
	if err := yamlx.Decode(document, (*unchecked)(&a)); err != nil {
		return a, fault.In(path, err)
	}
	a.Name = cmp.Or(a.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if last := len(a.Layers) - 1; last >= 0 {
		if head, ok := a.Layers[last].(graph.Linear); ok && head.Out == 1 {
			head.Out = 2 // One logit z is the two logits 0 and z.
			a.Layers[last] = head
		}
	}
	return a, fault.In(path, cmp.Or(a.locateMisfit(yamlx.Items(yamlx.Child(document, "layers"))), a.Validate()))
}

// locateMisfit gives the line of the first outermost layer that cannot take its input.
func (a Architecture) locateMisfit(declared []*yaml.Node) (err error) {
	in := a.Input
	if _, err := graph.New(in); len(in) != 3 || err != nil {
		return nil
	}
	for i := range a.Layers {
		if in, err = a.Layers[i : i+1].Output(in); err != nil {
			return yamlx.Errorf(declared[i], "%w", err)
		}
	}
	return nil
}

// MarshalJSON writes each layer as its kind, or as its kind mapped to its settings.
func (seq Sequence) MarshalJSON() ([]byte, error) {
	items := make([]any, len(seq))
	for i, layer := range seq {
		if items[i] = Kind(layer); hasSettings(layer) {
			items[i] = map[string]Layer{Kind(layer): layer}
		}
	}
	return json.Marshal(items)
}

// UnmarshalJSON reads what [Sequence.MarshalJSON] writes.
func (seq *Sequence) UnmarshalJSON(text []byte) error {
	return yamlx.Unmarshal(bytes.NewReader(text), seq)
}

// UnmarshalYAML reads an architecture file's list of layers.
func (seq *Sequence) UnmarshalYAML(node *yaml.Node) error {
	*seq = Sequence{}
	for _, item := range yamlx.Items(node) {
		layer, err := decodeLayer(item)
		if err != nil {
			return err
		}
		*seq = append(*seq, layer)
	}
	return nil
}

func decodeLayer(node *yaml.Node) (Layer, error) {
	name, settings := node, (*yaml.Node)(nil)
	switch {
	case node.Kind == yaml.MappingNode && len(node.Content) == 2:
		name, settings = node.Content[0], node.Content[1]
	case node.Kind == yaml.SequenceNode:
		return nil, yamlx.Errorf(node, "a list stands where one layer is wanted; put it under sequence, or indent it under its sum or concat")
	case node.Kind != yaml.ScalarNode:
		return nil, yamlx.Errorf(node, "a layer is one kind, such as relu, or one kind with its settings, such as linear: {name: fc, out: 10}; "+
			"indent settings further than their kind")
	}
	typed, _, _ := strings.Cut(name.Value, ":")
	if _, err := graph.ParseActivation(typed); err == nil && settings != nil && settings.Kind == yaml.ScalarNode && settings.Tag != "!!null" {
		return decodeActivation(settings, name.Value+":"+settings.Value)
	} else if err == nil && settings == nil {
		return decodeActivation(name, name.Value)
	}
	kind, err := names.Find("layer", name.Value, slices.Sorted(maps.Keys(kinds)))
	if err != nil {
		return nil, yamlx.Errorf(name, "%w", err)
	}
	defaults := kinds[kind]
	switch {
	case settings == nil || settings.Tag == "!!null" || settings.Kind == yaml.MappingNode && len(settings.Content) == 0:
		return defaults, nil
	case !hasSettings(defaults):
		return nil, yamlx.Errorf(settings, "%s takes no settings", kind)
	}
	layer := reflect.New(reflect.TypeOf(defaults))
	layer.Elem().Set(reflect.ValueOf(defaults))
	err = yamlx.Decode(settings, layer.Interface())
	return layer.Elem().Interface().(Layer), err
}

func decodeActivation(node *yaml.Node, text string) (Layer, error) {
	activation, err := graph.ParseActivation(text)
	if err != nil {
		return nil, yamlx.Errorf(node, "%w", err)
	}
	return activation, nil
}

// IsArchitectureFile reports whether a network's name is the path of a YAML file, which [ReadArchitecture] reads.
func IsArchitectureFile(arch string) bool {
	ext := strings.ToLower(filepath.Ext(arch))
	return ext == ".yaml" || ext == ".yml"
}
