package experiments_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/testkit"
)

// plainWith is plainStudy with one piece of it typed otherwise.
func plainWith(t *testing.T, piece, typed string) string {
	t.Helper()
	if !strings.Contains(plainStudy, piece) {
		t.Fatalf("the study has no %q", piece)
	}
	return strings.Replace(plainStudy, piece, typed, 1)
}

const plainRecipe = "training: {epochs: 3, lr: 0.001}"

func TestOtherSpellingsGiveTheSameJobs(t *testing.T) {
	want := jobIDs(t, plainStudy)
	for _, c := range [][2]string{
		{plainRecipe, "recipe: &r {epochs: 3}\ntraining: *r"},
		{plainRecipe, "training_defaults: &r {epochs: 3}\ntraining: *r"},
		{plainRecipe, "shared: {short: &s {epochs: 3, lr: 1}}\ntraining: {<<: *s, lr: 1e-3}"},
		{plainRecipe, "training:\n  epochs:\t3 # a comment\n  momentum: ~\nbounds: null"},
		{"{arch: alexnet}", "{arch: alexnet, training: {epochs: ~}}"},
		{"[inf, 1]", "[∞,1]"},
		{"[inf, 1]", "\n- Inf\n- '1'"},
		{"name: plain", "---\nname: plain"},
	} {
		if text := plainWith(t, c[0], c[1]); !slices.Equal(jobIDs(t, text), want) {
			t.Errorf("%q changes the jobs", c[1])
		}
	}
	if got := jobIDs(t, plainWith(t, plainRecipe, "training: ~\nseeds: 5"), "training.epochs=3", "seeds=~"); !slices.Equal(got, want) {
		t.Error("an assignment to or of ~ is lost")
	}
}

func TestACommaInAListPartsValues(t *testing.T) {
	run, err := planOf(t, plainWith(t, "[inf, 1]", "[1,3]"))
	testkit.OK(t, err)
	if got := run.Plan.Study.Beta; !slices.Equal(got, []jobs.Beta{{Value: 1}, {Value: 3}}) {
		t.Errorf("got %v", got)
	}
}

func TestAFolderMayHoldAComma(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a, b")
	testkit.OK(t, os.Mkdir(dir, 0o777))
	t.Chdir(dir)
	study, err := experiments.ReadStudy(strings.NewReader("data: my images\nsubstitutes: 'c, d.yaml'"))
	testkit.OK(t, err)
	if study.Data[0].Name != dir+"/my images" || study.Substitutes[0].Arch != dir+"/c, d.yaml" {
		t.Errorf("got %+v", study)
	}
}

func TestTyposAreNamedWithTheirLine(t *testing.T) {
	for _, c := range [][3]string{
		{"[inf, 1]", "[inf, 1,3]", "line 6: 1,3 may be one number or two"},
		{"beta: [inf, 1]", "weight_decay: [0,0005]", "line 6: 0,0005 may be one number or two"},
		{"[inf, 1]", "1,3", `line 6: "1,3" holds a comma`},
		{"cifar10", "cifar10, svhn", "line 2: \"cifar10, svhn\" holds a comma: put a list in brackets"},
		{"{arch: alexnet}", "{arch: alexnet, hidden: [1,024]}", "line 3: 1,024 may be"},
		{"{arch: alexnet}", "{arch: alexnet, attacks: {name: pgd, eps: [1, 2]}}", "line 3: eps: one value is wanted here, not a list or keys"},
		{"0.001", "0,001", `line 4: "001" stands alone after a comma`},
		{"epochs: 3", "epochs:3", `line 4: unknown key "epochs:3"`},
		{plainRecipe, "training:\n  epochs=3", "line 5: training: keys and values are wanted"},
		{plainRecipe, "training:\n\tepochs: 3", "line 5: a tab"},
		{plainRecipe, "training:\n\u00a0\u00a0epochs: 3", "line 4: training: no value is given"},
		{plainRecipe, "training:", "line 4: training: no value is given"},
		{plainRecipe, "trainng: &r {epochs: 3}\ntarget_training: *r", `line 4: unknown key "trainng"; did you mean "training"?`},
		{plainRecipe, "recipe: &unused {epochs: 3}", `line 4: unknown key "recipe"`},
		{plainRecipe, "training: &r {epochs: 3}\nrecipe: *r", `unknown key "recipe"`},
		{plainRecipe, "epochs: 3", `line 4: unknown key "epochs"; it belongs under training, or under target_training`},
		{"lr: 0.001", "early_stop: true", `line 4: unknown key "early_stop"; it belongs at the top level`},
		{"early_stop: true", "beta: 2", `line 7: the key "beta" is given twice, first on line 6`},
		{"name: plain", "```yaml\nname: plain", "found character that cannot start any token"},
		{"early_stop: true", "description: note: this", "line 7: mapping values are not allowed in this context"},
		{"[inf, 1]", "&b [*b]", "expands past the limit"},
	} {
		_, err := planOf(t, plainWith(t, c[0], c[1]))
		testkit.Refused(t, err, c[2])
	}
}

func TestResizingKeepsAPathRelativeToTheFile(t *testing.T) {
	for data, assignments := range map[string][]string{"my images": {"data.resize=32"}, "{name: my images, resize: 32}": nil} {
		path := writeStudy(t, "substitutes: mlp\ndata: "+data)
		study, err := experiments.LoadStudy(path, assignments...)
		testkit.OK(t, err)
		if want := (experiments.Dataset{Name: filepath.Dir(path) + "/my images", Resize: 32}); study.Data[0] != want {
			t.Errorf("%s gives %+v", data, study.Data[0])
		}
	}
}
