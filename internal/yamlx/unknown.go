package yamlx

import (
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/names"
)

// unknownKey is a key that its mapping does not take. [Decode] words it, as only it knows where else the key could stand.
type unknownKey struct {
	key   *yaml.Node
	known []string
}

func (u unknownKey) Error() string { return "unknown key " + u.key.Value }

func (u unknownKey) explain(document reflect.Type) error {
	advice := names.Hint(u.key.Value, u.known)
	if places := placesOf(u.key.Value, document); places != nil && names.Near(u.key.Value, u.known) == "" {
		advice = "it belongs " + strings.Join(places, ", or ")
	}
	return Errorf(u.key, "unknown key %q; %s", u.key.Value, advice)
}

// placesOf lists where a key can stand, in the first two levels of a document.
func placesOf(key string, document reflect.Type) (places []string) {
	keys, fields := fieldsOf(document)
	if slices.Contains(keys, key) {
		places = append(places, "at the top level")
	}
	for _, outer := range keys {
		if inner, _ := fieldsOf(fields[outer].Type); slices.Contains(inner, key) {
			places = append(places, "under "+outer)
		}
	}
	return places
}
