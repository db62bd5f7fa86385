package experiments_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
)

func TestTheSeedFillsOnlyTheMarksThatWereTyped(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a{seed}")
	path := filepath.Join(dir, "study.yaml")
	testkit.OK(t, os.Mkdir(dir, 0o777))
	testkit.OK(t, os.WriteFile(path, []byte(`data: cifar10
substitutes:
  - {name: ours, train: ours.py:fit}
  - model: s{seed}/run{seed}.pt2
  - bare{seed}.pt2
  - one.pt2
  - served.py:net
  - {name: literal, model: "{{seed}}.pt2"}
`), 0o666))
	study, err := experiments.LoadStudy(path)
	testkit.OK(t, err)
	for range 2 { // The resolved study must mean the same.
		study, err = study.Resolved()
		testkit.OK(t, err)
		for i, want := range []string{"ours.py:fit", "s7/run7.pt2", "bare7.pt2", "one.pt2", "served.py:net",
			"{seed}.pt2"} {
			n := study.Substitutes[i]
			if got := n.Train + n.ForSeed(7).Model; got != filepath.Join(dir, want) || n.PerSeed() != (i < 3) {
				t.Errorf("%s became %s, and PerSeed is %v", want, got, n.PerSeed())
			}
		}
		text, err := yamlx.Marshal(study)
		testkit.OK(t, err)
		study, err = experiments.ReadStudy(strings.NewReader(string(text)))
		testkit.OK(t, err)
	}
}

func TestExternalNetworksRefuseWhatWouldHaveNoEffect(t *testing.T) {
	const ours = "substitutes: [mlp, {name: ours, train: a.py:fit"
	const alone = "substitutes: {train: a.py:fit}\n"
	for text, want := range map[string]string{
		"substitutes: {train: a.py}":                                        "FILE.py:NAME",
		"substitutes: {model: run{seed}.pt2}":                               "quote the path",
		"substitutes:\n  - model: {seed}.pt2":                               "quote the path",
		"substitutes: [mlp, {train: a.py:baseline}]":                        "a name other than",
		ours + ", arch: mlp}]":                                              "exactly one of",
		ours + ", training: {epochs: 1}}]":                                  "does its own training",
		ours + ", extra_data: mnist}]":                                      "does its own training",
		ours + ", dropout: 0.5}]":                                           "builds its own network",
		ours + "}]\nvariants: {name: ours, beta: 1}":                        "a name other than",
		alone + "beta: [inf, 1]":                                            "have no effect",
		alone + "variants: {name: b, dropout: 0.5}":                         "have no effect",
		alone + "variants: {name: b, train: b.py:fit, beta: 1}":             "takes no beta",
		alone + "targets: {train: a.py:fit}\nimages: {whole: true}":         "leaves no half",
		alone + "targets: {train: a.py:fit}\nattack_gen_err: true":          "has no `train`",
		alone + "targets: {train: a.py:fit, attacks: {name: fgm, eps: 1}}":  "its attack has no effect",
		alone + "images: {whole: true}\ncertify: {eps: 1, pac_bayes: true}": "train a posterior",
	} {
		_, err := experiments.ReadStudy(strings.NewReader("data: cifar10\n" + text))
		testkit.Refused(t, err, want)
	}
	_, err := experiments.LoadStudy("demo", "substitutes={model: run{seed}.pt2}")
	testkit.Refused(t, err, "quote the path")
}
