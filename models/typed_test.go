package models_test

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

const plainNetwork = `input: [1, 8, 8]
layers:
  - conv: {name: a, out: 2, kernel: 3, padding: 1}
  - batch_norm: {name: bn, eps: 0.001}
  - sum:
      - - conv: {name: b, out: 2, kernel: 3, padding: 1}
      - []
  - dropout: {p: 0.25}
  - flatten
  - linear: {name: fc, out: 10}
`

func networkWith(t *testing.T, pieces ...string) string {
	t.Helper()
	text := strings.NewReplacer(pieces...).Replace(plainNetwork)
	if text == plainNetwork {
		t.Fatalf("the network has no %q", pieces[0])
	}
	return text
}

func TestADeclarationAsPeopleTypeIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my net.yaml")
	want, err := declare(t, path, plainNetwork)
	testkit.OK(t, err)
	for _, pieces := range [][]string{
		{"input", "\ufeffinput", "\n", "\r\n"},
		{"0.001", "1e-3", "{p: 0.25}", "1/4"},
		{"batch_norm", "BatchNorm", "flatten", "Flatten:"},
		{"- - conv", "- conv"},
		{"name: fc", "name: fc, bias: ~"},
		{"{name: a,", "&same {name: a,", "b, out: 2, kernel: 3, padding: 1", "b, <<: *same"},
		{"layers:", "input_conv: &same {out: 2, kernel: 3, padding: 1}\nlayers:", "out: 2, kernel: 3, padding: 1", "<<: *same"},
	} {
		if got, err := declare(t, path, networkWith(t, pieces...)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v", pieces, got, err)
		}
	}
}

func TestTyposInADeclarationAreNamedWithTheirLine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "net.yaml")
	for _, c := range [][3]string{
		{"  - flatten", "\t- flatten", "line 9: a tab"},
		{"out: 10", "out: 10, out: 2", `line 10: the key "out" is given twice`},
		{"0.001", "0,001", `line 4: "001" stands alone after a comma`},
		{"{p: 0.25}", "0,25", `line 8: "0,25" is not one number`},
		{"[1, 8, 8]", "(1, 8, 8)", "line 1: \"(1, 8, 8)\" holds a comma: put a list in brackets, as in [1, 8, 8]"},
		{"kernel", "kernel_size", `line 3: unknown key "kernel_size"; did you mean "kernel"?`},
		{"- flatten", "- [flatten]", "line 9: a list stands where one layer is wanted"},
		{"- flatten", "- max_pool: 9", "line 9: max_pool has a window of 9"},
		{"b, out: 2", "b, out: 3", "line 5: the branches of a sum"},
	} {
		_, err := declare(t, path, networkWith(t, c[0], c[1]))
		testkit.Refused(t, err, c[2])
	}
}
