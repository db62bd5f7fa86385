// Package option holds the settings that a registered attack, objective or regulariser
// brings with it. Each becomes a flag, a key of a study, and part of a job's ID.
package option

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/yamlx"
)

// A Spec declares one option.
type Spec struct {
	Key     string // as a study has it
	Usage   string // for the help
	Default any    // a bool, an int, a float64 or a string, which also gives the option its type
	Rule    string // "positive" or "natural" (zero or more), for a number that a user gives
	Flag    string // "" is Key, with - in place of _
}

// Read converts a value, or its text as a person typed it, to the option's type.
func (s Spec) Read(value any) (any, error) {
	typed := reflect.New(reflect.TypeOf(s.Default))
	err := yamlx.DecodeText(fmt.Sprint(value), typed.Interface(), s.Rule)
	return typed.Elem().Interface(), fault.In(s.Key, err)
}

// Keys lists the keys of some options.
func Keys(specs ...Spec) []string { return lists.Each(specs, func(s Spec) string { return s.Key }) }

// Values holds options by their keys. Copies of settings share it, so change it only through [Values.With].
type Values map[string]any

// With returns a copy with one option set, or removed if value is nil.
func (v Values) With(key string, value any) Values {
	changed := Values{}
	maps.Copy(changed, v)
	changed[key] = value
	if maps.DeleteFunc(changed, func(_ string, held any) bool { return held == nil }); len(changed) == 0 {
		return nil
	}
	return changed
}

// Get returns an option of resolved settings, or zero if it is not among them. It panics if the option has another type.
func Get[T bool | int | float64 | string](v Values, key string) T { return canon.As[T](v[key]) }

// Resolve gives each option its type, and fills in the defaults. It also returns the keys that no spec declares.
func (v Values) Resolve(specs ...Spec) (resolved Values, unknown []string, err error) {
	for _, spec := range specs {
		value := spec.Default
		if typed, given := v[spec.Key]; given {
			if value, err = spec.Read(typed); err != nil {
				return v, nil, err
			}
		}
		resolved = resolved.With(spec.Key, value)
	}
	return resolved, slices.DeleteFunc(slices.Sorted(maps.Keys(v)), func(key string) bool { return resolved[key] != nil }), nil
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
