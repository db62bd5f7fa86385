package option

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/advgap/advgap/internal/canon"
)

// Flat names the options that JSON has beside the object of the others, and not in it. Job IDs hash that form.
type Flat struct {
	Object string   // the key of that object
	Keys   []string // in their order
	After  string   // the key that they follow; without it, they come just before the object
}

// Marshal returns the JSON of a struct, with the flat options taken out of their object.
func (f Flat) Marshal(settings any) ([]byte, error) {
	text, err := json.Marshal(settings)
	var fields map[string]json.RawMessage
	if err := cmp.Or(err, json.Unmarshal(text, &fields)); err != nil || fields[f.Object] == nil {
		return text, err
	}
	var object map[string]json.RawMessage
	_ = json.Unmarshal(fields[f.Object], &object) // It has just been written.
	member := func(key string, value []byte) string { return fmt.Sprintf(",%q:%s", key, value) }
	flat, rest := "", ""
	for _, key := range f.Keys {
		if object[key] != nil {
			flat += member(key, object[key])
		}
		delete(object, key)
	}
	if len(object) > 0 {
		rest = member(f.Object, []byte(canon.JSON(object)))
	}
	members := "," + string(text[1:len(text)-1])
	if fields[f.After] == nil {
		flat, rest = "", flat+rest
	}
	members = strings.Replace(members, member(f.Object, fields[f.Object]), rest, 1)
	members = strings.Replace(members, member(f.After, fields[f.After]), member(f.After, fields[f.After])+flat, 1)
	return []byte("{" + strings.TrimPrefix(members, ",") + "}"), nil
}

// Unmarshal reads what [Flat.Marshal] writes.
func (f Flat) Unmarshal(text []byte, settings any) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	object := map[string]json.RawMessage{}
	for _, key := range f.Keys {
		if fields[key] != nil {
			object[key] = fields[key]
		}
	}
	if len(object) > 0 {
		_ = json.Unmarshal(fields[f.Object], &object) // There may be no other options.
		fields[f.Object] = json.RawMessage(canon.JSON(object))
		text = []byte(canon.JSON(fields))
	}
	return json.Unmarshal(text, settings)
}
