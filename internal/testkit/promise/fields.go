package promise

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/yamlx"
)

// Fields lists every JSON field of some named values, as in "eval: targets[].rate number or null".
// Where one value's type stands inside another, the line gives just its name.
func Fields(values map[string]any, forms ...Form) []string {
	l := lister{named: map[reflect.Type]string{}, forms: forms}
	for name, value := range values {
		l.named[reflect.TypeOf(value)] = name
	}
	for of, name := range l.named {
		l.fields(name+": ", of)
	}
	return l.lines
}

// A Form says that a type which writes its own JSON has the fields of another.
type Form struct{ Of, Is reflect.Type }

type lister struct {
	forms []Form
	named map[reflect.Type]string
	lines []string
}

func (l *lister) fields(prefix string, of reflect.Type) {
	for field := range of.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case key == "" && field.Anonymous:
			l.fields(prefix, field.Type)
		case key != "-" && field.IsExported():
			remark := ""
			if options != "" {
				remark = ", or left out"
			} else if field.Type.Kind() == reflect.Pointer {
				remark = " or null"
			}
			if field.Tag.Get("read") == "short" {
				remark += ", or given alone"
			}
			l.value(prefix+cmp.Or(key, field.Name), field.Type, remark)
			if open := field.Tag.Get("open"); open != "" {
				l.flatOptions(prefix, of, field, yamlx.OpenKeys(open))
			}
		}
	}
}

// flatOptions lists the registered keys that a struct writes as fields of its own.
func (l *lister) flatOptions(prefix string, of reflect.Type, options reflect.StructField, keys []string) {
	for _, key := range keys {
		settings := reflect.New(of).Elem()
		held := settings.FieldByIndex(options.Index)
		held.Set(reflect.MakeMap(options.Type))
		held.SetMapIndex(reflect.ValueOf(key), reflect.Zero(options.Type.Elem()))
		if _, flat := canon.As[map[string]any](settings.Interface())[key]; flat {
			l.lines = append(l.lines, prefix+key+" an option, or left out")
		}
	}
}

func (l *lister) value(path string, of reflect.Type, remark string) {
	add := func(what string) { l.lines = append(l.lines, path+" "+what+remark) }
	if i := slices.IndexFunc(l.forms, func(f Form) bool { return f.Of == of }); i >= 0 {
		of = l.forms[i].Is
	}
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		l.value(path, of.Elem(), remark)
	case l.named[of] != "":
		add("as in " + l.named[of])
	case of.Implements(reflect.TypeFor[json.Marshaler]()) && (kind != reflect.Struct || of.Field(0).Tag == ""):
		add("in its own form")
	case kind == reflect.String, of.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		add("text")
	case kind == reflect.Slice, kind == reflect.Array:
		l.value(path+"[]", of.Elem(), remark)
	case kind == reflect.Map:
		l.value(path+".*", of.Elem(), remark)
	case kind == reflect.Struct:
		add("object")
		l.fields(path+".", of)
	default:
		add(map[reflect.Kind]string{
			reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number", reflect.Interface: "anything",
		}[kind])
	}
}
