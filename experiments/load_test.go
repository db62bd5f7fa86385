package experiments

import (
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
)

func TestPythonAttacksAreRelativeToTheStudy(t *testing.T) {
	document, err := yamlx.Parse(strings.NewReader(`attacks: [pgd, a.py:f, {name: a.py:f}]
eval_attacks: a.py:f
bounds: {attack: {name: a.py:f}}
substitutes: {arch: mlp, attacks: a.py:f}
targets: [{arch: mlp, attacks: [{name: a.py:f}]}]
variants: [{name: v, attacks: a.py:f}]
`))
	testkit.OK(t, err)
	anchorPaths(document, "/studies")
	text, err := yaml.Marshal(document)
	testkit.OK(t, err)
	if strings.Count(string(text), `"/studies/a.py:f"`) != 7 || !strings.Contains(string(text), "[pgd,") {
		t.Errorf("got %s", text)
	}
}
