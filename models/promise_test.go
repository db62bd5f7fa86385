package models

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit/promise"
)

func TestPromisedDeclarationKeys(t *testing.T) {
	values, defaults := map[string]any{"network": Architecture{}}, []string{}
	for kind, layer := range kinds {
		defaults = append(defaults, "layer "+kind)
		if reflect.TypeOf(layer).Kind() != reflect.Struct {
			continue
		}
		values[kind] = layer
		for field, value := range reflect.ValueOf(layer).Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); !value.IsZero() {
				defaults = append(defaults, fmt.Sprintf("%s: %s is %v by default", kind, key, value))
			}
		}
	}
	promise.Kept(t, "declaration", append(promise.Fields(values), defaults...))
}
