package yamlx

import (
	"reflect"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
)

// Set applies an assignment such as "training.epochs=2" to a document that will
// be decoded into target. The value is YAML. A path through a list changes every
// item, unless its next step is an item's number, from 0.
func Set(document *yaml.Node, target any, assignment string) error {
	path, text, _ := strings.Cut(assignment, "=")
	if strings.TrimSpace(path) == "" || strings.TrimSpace(text) == "" {
		return fault.Newf("`set` %s: write key=value, such as training.epochs=2", assignment)
	}
	value, err := Parse(strings.NewReader(text))
	if err == nil {
		forgetLines(value)
		err = set(document, reflect.TypeOf(target), strings.Split(strings.TrimSpace(path), "."), value)
	}
	return fault.In("`set` "+assignment, err)
}

func forgetLines(node *yaml.Node) {
	node.Line = 0
	for _, child := range node.Content {
		forgetLines(child)
	}
}

func set(node *yaml.Node, t reflect.Type, path []string, value *yaml.Node) error {
	switch {
	case len(path) == 0:
		budget := maxValues
		copied, err := expand(value, 0, &budget) // a later Set must not change the other items too
		if err == nil {
			*node = *copied
		}
		return err
	case t.Kind() == reflect.Pointer:
		return set(node, t.Elem(), path, value)
	case t.Kind() == reflect.Slice:
		return setItems(Items(node), t.Elem(), path, value)
	case t.Kind() != reflect.Struct:
		return fault.Newf("there is no key %q inside a single value", path[0])
	}
	if node.Tag == "!!null" {
		*node = yaml.Node{Kind: yaml.MappingNode, Line: node.Line}
	}
	if short := shortKey(t); node.Kind == yaml.ScalarNode && short != "" {
		held := *node
		*node = yaml.Node{Kind: yaml.MappingNode, Line: held.Line, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: short}, &held}}
	}
	var child *yaml.Node
	for key, present := range Pairs(node) {
		if key.Value == path[0] {
			child = present
		}
	}
	if child == nil {
		child = &yaml.Node{Kind: yaml.MappingNode}
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: path[0]}, child)
	}
	_, fields := fieldsOf(t)
	if field, ok := fields[path[0]]; ok {
		return set(child, field.Type, path[1:], value)
	}
	return nil // Decode names the unknown key, and the nearest one
}

func setItems(items []*yaml.Node, t reflect.Type, path []string, value *yaml.Node) error {
	if i, err := strconv.Atoi(path[0]); err == nil {
		if i < 0 || i >= len(items) {
			return fault.Newf("there is no item %d in a list of %d; they are numbered from 0", i, len(items))
		}
		items, path = items[i:i+1], path[1:]
	}
	if len(items) == 0 {
		return fault.Newf("the list is empty, so nothing would change")
	}
	for _, item := range items {
		if err := set(item, t, path, value); err != nil {
			return err
		}
	}
	return nil
}
