package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// settings are the keys of one of a repository's JSON files.
type settings struct {
	file   string
	values map[string]json.RawMessage
}

// readSettings reads the first of some files that the repository has.
func (r *Repository) readSettings(files ...string) (settings, error) {
	path, err := r.find(files...)
	if err != nil {
		return settings{}, err
	}
	r.Files = append(r.Files, path)
	s := settings{file: filepath.Base(path)}
	text, err := os.ReadFile(path)
	if err != nil {
		return s, fmt.Errorf("its %s cannot be read: %w", s.file, err)
	}
	if json.Unmarshal(text, &s.values) != nil {
		return s, fmt.Errorf("its %s is not a JSON object; it may be damaged or cut short", s.file)
	}
	return s, nil
}

func (s settings) has(key string) bool {
	return s.values[key] != nil && string(s.values[key]) != "null"
}

// decode fills in a struct. It goes key by key, so that an error can name the one at fault.
func (s settings) decode(into any) error {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		one, _ := json.Marshal(map[string]json.RawMessage{key: s.values[key]}) // The value has been parsed once.
		if err := json.Unmarshal(one, into); err != nil {
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
				key = wrong.Field
			}
			return fmt.Errorf("the %s in its %s has a form that advgap does not know", key, s.file)
		}
	}
	return nil
}

// channels is a number for each channel, or one for them all.
type channels []float64

func (c *channels) UnmarshalJSON(text []byte) error {
	if one, err := strconv.ParseFloat(string(text), 64); err == nil {
		*c = channels{one}
		return nil
	}
	return json.Unmarshal(text, (*[]float64)(c))
}

func (c channels) spread(n int) []float64 {
	if len(c) == 1 {
		return slices.Repeat(c, min(n, maxChannels))
	}
	return slices.Clone(c)
}

// maxChannels keeps a damaged config from taking all the memory.
const maxChannels = 1 << 16

// labels are the names of the classes, written as a list or by their numbers. They are nil unless every class has one.
type labels []string

func (l *labels) UnmarshalJSON(text []byte) error {
	var numbered map[int]string
	if json.Unmarshal(text, &numbered) != nil {
		return json.Unmarshal(text, (*[]string)(l))
	}
	*l = make(labels, len(numbered))
	for i := range *l {
		(*l)[i] = numbered[i]
	}
	if slices.Contains(*l, "") {
		*l = nil
	}
	return nil
}

// A size is written as one number, as a height and a width, or with named sides.
type size struct {
	Side          int `json:"-"`
	Height, Width int
	Shortest      int `json:"shortest_edge"`
	Longest       int `json:"longest_edge"`
}

func (s *size) UnmarshalJSON(text []byte) error {
	type named size
	var pair []int
	if side, err := strconv.Atoi(string(text)); err == nil {
		*s = size{Side: side}
	} else if json.Unmarshal(text, &pair) == nil && len(pair) == 2 {
		*s = size{Height: pair[0], Width: pair[1]}
	} else {
		*s = size{}
		return json.Unmarshal(text, (*named)(s))
	}
	return nil
}

// sides takes one number for a square.
func (s size) sides() (height, width int) { return s.Side + s.Height, s.Side + s.Width }
