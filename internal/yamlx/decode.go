package yamlx

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// located is an error that already says where it is.
type located struct {
	error
	cause error // without the place
}

func (l located) Unwrap() error { return l.error }

// Errorf reports a mistake at node. A node with no line came from [Set].
func Errorf(node *yaml.Node, format string, args ...any) error {
	place := "`set`"
	if node.Line > 0 {
		place = fmt.Sprintf("line %d", node.Line)
	}
	cause := fault.Newf(format, args...)
	return located{fault.In(place, cause), cause}
}

// Decode fills *target from a node of [Parse], keeping what the node leaves out.
//
// A single value may stand for a list, and ~ for a key that is left out. A field's read tag may say "short" (a
// single value in place of the struct sets this field), "positive" or "natural"
// (zero or more). Any value with a Validate method is validated.
func Decode(node *yaml.Node, target any) error { return DecodeKey(node, target, "", "") }

// DecodeKey is [Decode] for the value of a key, under a rule of the read tag.
func DecodeKey(node *yaml.Node, target any, key, rule string) error {
	err := decode(node, reflect.ValueOf(target).Elem(), key, rule)
	if unknown, ok := errors.AsType[unknownKey](err); ok {
		return unknown.explain(reflect.TypeOf(target))
	}
	return err
}

func decode(node *yaml.Node, v reflect.Value, key, rule string) error {
	err := fill(node, v, key, rule)
	if checked, ok := v.Addr().Interface().(interface{ Validate() error }); ok && err == nil {
		err = checked.Validate()
	}
	switch {
	case err == nil || errors.As(err, new(located)):
		return err
	case key == "":
		return Errorf(node, "%w", err)
	}
	return Errorf(node, "%s: %w", key, err)
}

func fill(node *yaml.Node, v reflect.Value, key, rule string) error {
	if node.Tag == "!!null" {
		return errors.New("no value is given")
	}
	switch custom := v.Addr().Interface().(type) {
	case yaml.Unmarshaler:
		return custom.UnmarshalYAML(node)
	case encoding.TextUnmarshaler:
		if node.Kind != yaml.ScalarNode {
			return errNotSingle
		}
		return custom.UnmarshalText([]byte(node.Value))
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(node, v.Elem(), key, rule)
	case reflect.Struct:
		return fillStruct(node, v)
	case reflect.Array, reflect.Slice:
		return fillList(node, v, key, rule)
	}
	return fillScalar(node, v, rule)
}

func fillList(node *yaml.Node, v reflect.Value, key, rule string) error {
	items := Items(node)
	if v.Kind() == reflect.Slice {
		if err := checkListCommas(node, isDecimal(v.Type().Elem())); err != nil {
			return err
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	} else if len(items) != v.Len() {
		return fmt.Errorf("a list of %d values is wanted here, not of %d", v.Len(), len(items))
	}
	for i, item := range items {
		if err := decode(item, v.Index(i), key, rule); err != nil {
			return err
		}
	}
	return nil
}

var errNotSingle = errors.New("one value is wanted here, not a list or keys")

func fillScalar(node *yaml.Node, v reflect.Value, rule string) error {
	switch {
	case node.Kind != yaml.ScalarNode:
		return errNotSingle
	case v.Kind() == reflect.String:
		v.SetString(node.Value)
		return nil
	case v.Kind() == reflect.Bool:
		if node.Decode(v.Addr().Interface()) != nil {
			return fmt.Errorf("%q is not true or false", node.Value)
		}
		return nil
	}
	value, err := number.Parse(node.Value)
	switch {
	case err != nil:
		return err
	case math.IsInf(value, 0), v.CanInt() && math.Abs(value) > math.MaxInt32:
		return fmt.Errorf("%s is too large", node.Value)
	case rule == "positive" && value <= 0:
		return fmt.Errorf("%s is not above zero", node.Value)
	case rule == "natural" && value < 0:
		return fmt.Errorf("%s is negative", node.Value)
	case v.CanFloat():
		v.SetFloat(value)
	case value != math.Trunc(value), strings.HasSuffix(node.Value, ".000"): // 4.000 may be four thousand
		return fmt.Errorf("%s is not a whole number; write it with no point or separator", node.Value)
	default:
		v.SetInt(int64(value))
	}
	return nil
}

func fillStruct(node *yaml.Node, v reflect.Value) error {
	keys, fields := fieldsOf(v.Type())
	if short := shortKey(v.Type()); node.Kind == yaml.ScalarNode && short != "" {
		return fill(node, v.FieldByIndex(fields[short].Index), short, "")
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("keys and values are wanted here (%s)", strings.Join(keys, ", "))
	} else if err := checkKeyCommas(node); err != nil {
		return err
	}
	for key, value := range Pairs(node) {
		field, known := fields[key.Value]
		switch {
		case known && !IsLeftOut(value):
			if err := decode(asEntry(field, key, value), v.FieldByIndex(field.Index), key.Value, field.Tag.Get("read")); err != nil {
				return err
			}
			if settings, ok := v.Addr().Interface().(interface{ Given(key string) }); ok { // so that a typed 0 stays 0
				settings.Given(key.Value)
			}
		case !known:
			// An unindented key of the user's own may hold anchors, unless it looks like a typo for one of ours.
			if key.Column != 1 || !onlyAnchors(value) || names.Near(key.Value, keys) != "" {
				return unknownKey{key, keys}
			}
		}
	}
	return nil
}

// IsLeftOut reports whether a value is ~ or null. An empty one was more likely forgotten.
func IsLeftOut(value *yaml.Node) bool { return value.Tag == "!!null" && value.Value != "" }

// onlyAnchors reports whether all of a value is there for aliases to use.
func onlyAnchors(node *yaml.Node) bool {
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; node.Anchor == "" && !isKey && !onlyAnchors(child) {
			return false
		}
	}
	return node.Anchor != "" || len(node.Content) > 0
}

// fieldsOf returns a struct's keys in order, those of embedded structs included. A list or a pointer has its element's.
func fieldsOf(t reflect.Type) (keys []string, fields map[string]reflect.StructField) {
	if t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		return fieldsOf(t.Elem())
	} else if t.Kind() != reflect.Struct {
		return nil, nil
	}
	fields = map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		own := []string{keyOf(field)}
		if registered := openKeys[field.Tag.Get("open")]; registered != nil {
			fields[own[0]], own = field, registered() // Its own key is how they are written back, and is not offered.
		}
		for _, key := range own {
			if key != "" && key != "-" {
				keys, fields[key] = append(keys, key), field
			}
		}
	}
	return keys, fields
}

func shortKey(t reflect.Type) string {
	keys, fields := fieldsOf(t)
	for _, key := range keys {
		if fields[key].Tag.Get("read") == "short" {
			return key
		}
	}
	return ""
}

// bracketed matches a list or a tuple as Python writes it.
var bracketed = regexp.MustCompile(`^\s*[\[(](.+?),?[\])]\s*$`)

// DecodeText fills *target from a flag's text, as [Decode] would from a file,
// under a rule of the read tag. Commas part the items of a list.
func DecodeText(text string, target any, rule string) error {
	v := reflect.ValueOf(target).Elem()
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(text)}
	if v.Kind() == reflect.Slice {
		if strings.HasSuffix(node.Value, ",") { // the shell has cut the list at a space
			return fault.Newf("%q ends in a comma; write a list with no spaces, or quote it", text)
		}
		node = &yaml.Node{Kind: yaml.SequenceNode}
		for item := range strings.SplitSeq(bracketed.ReplaceAllString(text, "$1"), ",") {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: strings.TrimSpace(item)})
		}
	}
	err := decode(node, v, "", rule)
	if at := (located{}); errors.As(err, &at) {
		return at.cause
	}
	return err
}
