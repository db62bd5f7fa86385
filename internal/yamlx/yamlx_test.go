package yamlx_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
)

type item struct {
	Name string  `json:"name" read:"short"`
	Size float64 `json:"size,omitempty" read:"natural"`
}

func (i item) Validate() error {
	if i.Name == "bad" {
		return errors.New("it is bad")
	}
	return nil
}

type sheet struct {
	Epochs int    `json:"epochs,omitempty" read:"positive"`
	Wanted bool   `json:"wanted,omitempty"`
	Items  []item `json:"items,omitempty"`
}

func read(text string, assignments ...string) (s sheet, err error) {
	document, err := yamlx.Parse(strings.NewReader(text))
	for _, assignment := range assignments {
		if err == nil {
			err = yamlx.Set(document, s, assignment)
		}
	}
	if err == nil {
		err = yamlx.Decode(document, &s)
	}
	return s, err
}

func TestAsPeopleTypeIt(t *testing.T) {
	want := sheet{Epochs: 100, Wanted: true, Items: []item{{"a", 0.5}}}
	written, err := yamlx.Marshal(want)
	testkit.OK(t, err)
	for _, text := range []string{
		string(written),
		"\ufeffepochs: 100\r\nwanted: true\r\nitems:\r\n- {name: a, size: 0.5}\r\n",
		"---\nepochs: 1e2\nwanted: yes\nitems: {name: a, size: 1/2}\n---\n",
		"epochs: '100'\nwanted: True\nitems: {<<: &base {name: b, size: .5}, name: a}",
	} {
		if got, err := read(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	bomb := "a: &a [1,1,1,1,1,1,1,1]\n"
	for _, name := range "bcdefghij" {
		bomb += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 8) + "]\n"
	}
	for text, want := range map[string]string{
		"wanted: no\nepoch: 3":         `line 2: unknown key "epoch"; did you mean "epochs"?`,
		"epochs: 1\nepochs: 2":         `line 2: the key "epochs" is given twice, first on line 1`,
		"items:\n\t- a":                "line 2: a tab",
		"epochs: 0":                    "line 1: epochs: 0 is not above zero",
		"epochs: 4.000":                "not a whole number",
		"epochs: 1e30":                 "too large",
		"epochs:":                      "line 1: epochs: no value",
		"epochs: [1, 2]":               "one value is wanted",
		"items:\n  size: 0,5":          "line 2: size: \"0,5\" is not one number",
		"items: {size: 0,5}":           "after a comma",
		"items: {size: nan}":           "not a number",
		"items: {size: 1/0}":           "not a number",
		"items:\n- a\n- bad":           "line 3: items: it is bad",
		"epochs: 1\n---\nepochs: 2":    "line 2: a second document",
		"# nothing":                    "empty",
		"items: &self [*self]":         "past the limit",
		bomb:                           "past the limit",
		strings.Repeat("#", 1<<20+1):   "over the limit",
		"items: caf\xe9 and something": "UTF-8",
	} {
		_, err := read(text)
		testkit.Refused(t, err, want)
	}
}

func TestSet(t *testing.T) {
	got, err := read("items: [a, b]", "epochs=3", "items.size=2", "items.1.size=1/4")
	if want := (sheet{Epochs: 3, Items: []item{{"a", 2}, {"b", 0.25}}}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for assignment, want := range map[string]string{
		"epoch=3":        "`set`: unknown key \"epoch\"",
		"epochs":         "write key=value",
		"epochs.x=1":     "inside a single value",
		"items.2.size=1": "no item 2",
	} {
		_, err := read("items: [a, b]", assignment)
		testkit.Refused(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("epochs: 3\nitems: [&a {name: a}, {<<: *a, size: 8/255}]", "items.0.size=1")
	f.Fuzz(func(t *testing.T, text, assignment string) {
		got, err := read(text, assignment)
		if err == nil && got.Epochs < 0 {
			t.Errorf("%q gives %d epochs", text, got.Epochs)
		}
	})
}
