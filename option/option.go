// Package option holds the settings that a registered attack, objective or regulariser
// brings with it. Each becomes a flag, a key of a study, and part of a job's identity.
package option

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/yamlx"
)

// A Spec declares one option.
type Spec struct {
	Key     string // as a study has it; its flag has - in place of _
	Usage   string // for the help
	Default any    // a bool, an int, a float64 or a string, which also gives the option its type
}

// Read converts a value, or its text as a person typed it, to the option's type.
func (s Spec) Read(value any) (any, error) {
	typed := reflect.New(reflect.TypeOf(s.Default))
	err := yamlx.DecodeText(fmt.Sprint(value), typed.Interface(), "")
	return typed.Elem().Interface(), fault.In(s.Key, err)
}

// Values holds options by their keys. Its zero value has none, and equal sets are equal under ==.
type Values struct{ object string }

// Map returns the options. Numbers are float64.
func (v Values) Map() map[string]any {
	all := map[string]any{}
	_ = json.Unmarshal([]byte(v.object), &all) // The zero value leaves it empty.
	return all
}

// With returns the options with one set to a bool, a number or a string, or removed if value is nil.
func (v Values) With(key string, value any) Values {
	all := v.Map()
	if all[key] = value; value == nil {
		delete(all, key)
	}
	if len(all) == 0 {
		return Values{}
	}
	object, err := json.Marshal(all)
	if err != nil { // It is no finite number, which [Spec.Read] will say.
		return v.With(key, fmt.Sprint(value))
	}
	return Values{string(object)}
}

// Get returns an option of resolved settings, or zero if it is not among them. It panics if the option has another type.
func Get[T bool | int | float64 | string](v Values, key string) (value T) {
	if held, ok := v.Map()[key]; ok {
		text, _ := json.Marshal(held) // It came from JSON.
		if json.Unmarshal(text, &value) != nil {
			panic(fmt.Sprintf("advgap: the option %s is %s, and no %T", key, text, value))
		}
	}
	return value
}

// Resolve gives each option its type, and fills in the defaults. It also returns the keys that no spec declares.
func (v Values) Resolve(specs ...Spec) (resolved Values, unknown []string, err error) {
	given := v.Map()
	for _, spec := range specs {
		value := spec.Default
		if typed, ok := given[spec.Key]; ok {
			if value, err = spec.Read(typed); err != nil {
				return v, nil, err
			}
		}
		resolved = resolved.With(spec.Key, value)
	}
	for _, spec := range specs {
		delete(given, spec.Key)
	}
	return resolved, slices.Sorted(maps.Keys(given)), nil
}

// MarshalJSON writes the options as an object.
func (v Values) MarshalJSON() ([]byte, error) { return json.Marshal(v.Map()) }

// UnmarshalJSON reads what [Values.MarshalJSON] writes.
func (v *Values) UnmarshalJSON(text []byte) error {
	var all map[string]any
	err := json.Unmarshal(text, &all)
	for key, value := range all {
		*v = v.With(key, value)
	}
	return err
}

// UnmarshalYAML adds a mapping's options as they were typed. [Values.Resolve] gives them their types.
func (v *Values) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fault.Newf("keys and values are wanted here")
	}
	for key, value := range yamlx.Pairs(node) {
		var text string
		if err := yamlx.Decode(value, &text); err != nil {
			return err
		}
		*v = v.With(key.Value, text)
	}
	return nil
}
