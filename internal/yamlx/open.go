package yamlx

import (
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"
)

var openKeys = map[string]func() []string{}

// Open lets a struct take keys that are registered as the program starts. Each goes, as
// a mapping of that one key, to the UnmarshalYAML of the field whose open tag is name.
func Open(name string, keys func() []string) { openKeys[name] = keys }

// Keys lists the keys that a struct takes.
func Keys[T any]() []string {
	keys, _ := fieldsOf(reflect.TypeFor[T]())
	return keys
}

// asEntry returns the node that a field is filled from: a key's value, or the whole entry if the key is a registered one.
func asEntry(field reflect.StructField, key, value *yaml.Node) *yaml.Node {
	if keyOf(field) == key.Value {
		return value
	}
	return &yaml.Node{Kind: yaml.MappingNode, Line: key.Line, Content: []*yaml.Node{key, value}}
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// OpenKeys lists the keys that are registered under a name.
func OpenKeys(name string) []string { return openKeys[name]() }
