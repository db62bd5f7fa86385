package pickle

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func fixture(t testing.TB) []byte {
	content, err := os.ReadFile("testdata/protocols.pkl")
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestEveryProtocol(t *testing.T) {
	rest := fixture(t)
	for protocol := range 6 {
		value, length, err := Load(rest, nil)
		if err != nil {
			t.Fatalf("protocol %d: %v", protocol, err)
		}
		for cut := range length {
			if _, _, err := Load(rest[:cut], nil); !errors.Is(err, errCutShort) {
				t.Fatalf("protocol %d, cut at %d: %v", protocol, cut, err)
			}
		}
		rest = rest[length:]
		get := func(key string) *Object { return valueAt(value, key).(*Object) }
		content, _ := Bytes(valueAt(value, "bytes"))
		got := []any{
			get("ordered").Entries, Items(valueAt(get("default"), "key")),
			get("args").Class, valueAt(get("args").State, "lr"),
			get("scalar").Class, string(content), len(get("others").Items), get("loop").Items[0] == get("loop"),
		}
		want := []any{
			[]Entry{{"b", 1}, {"a", -70000}}, []any{1.5, nil, true}, Class{"argparse", "Namespace"}, 0.25,
			Class{"numpy.core.multiarray", "scalar"}, "abc", 6, true,
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("protocol %d: got %v, want %v", protocol, got, want)
		}
	}
	if len(rest) != 0 {
		t.Errorf("%d bytes are left over", len(rest))
	}
}

func TestPython2(t *testing.T) {
	// OrderedDict([["k", 0L], ["old", an instance of an old-style class]])
	value, _, err := Load([]byte("\x80\x02ccollections\nOrderedDict\n](](U\x01k\x8a\x00e](U\x03old(K\x07im\nOld\nee\x85R."), nil)
	want := []Entry{{"k", 0}, {"old", &Object{Class: Class{"m", "Old"}, Args: []any{7}}}}
	if err != nil || !reflect.DeepEqual(value.(*Object).Entries, want) {
		t.Fatal(value, err)
	}
}

func TestPersistentIDs(t *testing.T) {
	const pickle = "(U\x07storagectorch\nFloatStorage\ntQ."
	value, _, err := Load([]byte(pickle), func(id any) (any, error) { return Items(id)[1], nil })
	if err != nil || value != (Class{"torch", "FloatStorage"}) {
		t.Fatal(value, err)
	}
	missing := errors.New("no such storage")
	if _, _, err := Load([]byte(pickle), func(any) (any, error) { return nil, missing }); !errors.Is(err, missing) {
		t.Fatal(err)
	}
}

func TestRefusals(t *testing.T) {
	pairs := "ccollections\nOrderedDict\nq\x00](NN\x86" + strings.Repeat("2", 1000) + "e\x85q\x01"
	for _, c := range []struct{ pickle, want string }{
		{"\x8e\xff\xff\xff\xff\xff\xff\xff\x7f.", "cut short"},
		{"X\xff\xff\xff\xffabc.", "cut short"},
		{"\xff.", "no opcode"},
		{"NQ.", "outside itself"},
		{"(Nd.", "corrupt"},
		{"R.", "corrupt"},
		{"NN\x93.", "name"},
		{"L" + strings.Repeat("9", 5000) + "\n.", "limit"},
		{pairs + strings.Repeat("h\x00h\x01R", 1000) + ".", "too often"},
		{strings.Repeat("N", maxOpcodes) + ".", "limit"},
	} {
		if _, _, err := Load([]byte(c.pickle), nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want %q", c.pickle, err, c.want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for rest := fixture(f); len(rest) > 0; {
		_, length, err := Load(rest, nil)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(rest[:length])
		rest = rest[length:]
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		_, length, err := Load(content, func(id any) (any, error) { return id, nil })
		if err == nil && content[length-1] != opStop {
			t.Fatalf("stopped at byte %d, which is no STOP", length)
		}
	})
}

func valueAt(dict any, key string) any {
	entries := dict.(*Object).Entries
	return entries[slices.IndexFunc(entries, func(e Entry) bool { return e.Key == key })].Value
}
