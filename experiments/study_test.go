package experiments_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
)

const plainStudy = `name: plain
data: cifar10
substitutes: [{arch: alexnet}]
training: {epochs: 3, lr: 0.001}
attacks: [{name: pgd, norm: linf, eps: 0.03137254901960784}]
beta: [inf, 1]
early_stop: true
targets: [{arch: resnet18}]
`

func writeStudy(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my study.yaml")
	testkit.OK(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}

func planOf(t *testing.T, text string, assignments ...string) (*run.Run, error) {
	t.Helper()
	study, err := experiments.LoadStudy(writeStudy(t, text), assignments...)
	if err != nil {
		return nil, err
	}
	return run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
}

func jobIDs(t *testing.T, text string, assignments ...string) (ids []string) {
	t.Helper()
	planned, err := planOf(t, text, assignments...)
	testkit.OK(t, err)
	for _, job := range planned.Status() {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestAStudyAsPeopleTypeIt(t *testing.T) {
	typed := "\ufeff" + strings.ReplaceAll(`name: typed
data: CIFAR-10
substitutes: AlexNet
training: {epochs: 3, lr: 1e-3, optimizer: Adam}
attacks: {name: PGD, norm: Linf, eps: 8/255, steps: 15}
beta: [.inf, 1.0]
early_stop: yes
targets: {arch: ResNet-18, width: 1}
seeds: 0
`, "\n", "\r\n")
	if got, want := jobIDs(t, typed), jobIDs(t, plainStudy); !slices.Equal(got, want) {
		t.Errorf("got jobs %v, want %v", got, want)
	}
}

func TestChangingASettingRedoesOnlyWhatDependsOnIt(t *testing.T) {
	// A target, its clean score, two substitute runs, and for each of three
	// substitutes two attacks and one score.
	before := jobIDs(t, plainStudy)
	for assignment, want := range map[string]int{
		"name=other":               0,
		"targets.name=other":       0,
		"early_stop=false":         0,
		"beta=[inf, 1, 2]":         1 + 3,
		"target_training.epochs=2": 2 + 3,
		"eval_attacks=fgm":         3 * 2,
		"images.validation=5":      1 + 2*3,
		"training.epochs=4":        2 + 3*3,
		"seeds=[0, 1]":             2 + 2 + 3*3,
	} {
		added := slices.DeleteFunc(jobIDs(t, plainStudy, assignment), func(id string) bool { return slices.Contains(before, id) })
		if len(added) != want {
			t.Errorf("%s adds %d jobs, want %d", assignment, len(added), want)
		}
	}
}

func TestANetworksRecipeAddsToTheStudys(t *testing.T) {
	planned, err := planOf(t, plainStudy, "substitutes=[{arch: mlp, training: {optimizer: sgd, augment: false}}, alexnet]", "training.augment=true")
	testkit.OK(t, err)
	own, shared := planned.Plan.Study.Substitutes[0].Training, planned.Plan.Study.Substitutes[1].Training
	if own.Epochs != 3 || own.Optimizer != "sgd" || own.Augment || shared.Optimizer != "adam" || !shared.Augment {
		t.Errorf("got recipes %+v and %+v", own, shared)
	}
}

func TestAnAssignmentWinsOverEitherRecipe(t *testing.T) {
	const own = "data: mnist\nsubstitutes: {arch: mlp, training: {epochs: 7}}\n"
	for text, assignment := range map[string]string{own: "training.epochs=1", plainStudy: "substitutes.training.epochs=1"} {
		planned, err := planOf(t, text, assignment)
		testkit.OK(t, err)
		if got := planned.Plan.Study.Substitutes[0].Training.Epochs; got != 1 {
			t.Errorf("%s gives %d epochs", assignment, got)
		}
	}
	_, err := planOf(t, own+"training: {epochs: 2}")
	testkit.Refused(t, err, "line 3", "training.epochs has no effect")
}

func TestPathsAreRelativeToTheFile(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	path := writeStudy(t, "data: [my images, {name: cifar10, path: ~/cifar}]\nsubstitutes: [net.yaml, {start: ../m.safetensors}]")
	study, err := experiments.LoadStudy(path, "targets={model: here.safetensors}", "attacks={name: fgm, eps: 1}")
	testkit.OK(t, err)
	dir, here := filepath.Dir(path), ""
	here, err = filepath.Abs("here.safetensors")
	testkit.OK(t, err)
	got := []string{study.Data[0].Name, study.Data[1].Path, study.Substitutes[0].Arch, study.Substitutes[1].Start, study.Targets[0].Model}
	want := []string{dir + "/my images", "/home/someone/cifar", dir + "/net.yaml", filepath.Dir(dir) + "/m.safetensors", here}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadStudiesAreRefused(t *testing.T) {
	manySeeds := "[0"
	for seed := 1; seed < 10_000; seed++ {
		manySeeds += fmt.Sprint(",", seed)
	}
	manySeeds += "]"
	for assignment, want := range map[string]string{
		"beta=[1, 1.0]":                     "beta lists 1 twice",
		"beta=0":                            "not above zero",
		"attacks.eps=-1":                    "negative",
		"attacks.eps=8":                     "did you mean 8/255?",
		"attacks=none":                      "no attack to show the targets",
		"targets=[vgg16, vgg16]":            "give each its own name",
		"targets.lrn=false":                 `resnet18 has no setting "lrn"`,
		"targets=resnet81":                  "did you mean",
		"images.whole=true":                 "no half",
		"substitutes={model: a.pt}":         "finished model",
		"substitutes.mean=0.5":              "mean and std go together",
		`name="a\0b"`:                       "control character",
		`substitutes.name="a\e[31m"`:        "control character",
		`data={name: "a\nb", path: .}`:      `the name "a\nb"`,
		"data=nowhere":                      "nowhere",
		"dropout=[0, 1]":                    "dropout 1",
		"substitutes={arch: mlp, model: a}": "finished model",
		"seeds=" + manySeeds:                "over the limit",
	} {
		_, err := planOf(t, plainStudy, assignment)
		testkit.Refused(t, err, want)
	}
}

func TestUnknownNamesAreRefusedWithTheirLine(t *testing.T) {
	for rest, want := range map[string]string{
		"substitutes: odd": "line 3",
		"substitutes:\n- mlp\n- name: odd\n  arch: odd":                           "line 6",
		"substitutes: mlp\ntargets:\n- lenet\n- odd":                              "line 6",
		"substitutes:\n  arch: mlp\n  activation: odd":                            "line 5",
		"substitutes: mlp\ntraining:\n  epochs: 1\n  optimizer: odd":              "line 6",
		"substitutes: {arch: mlp, training: {lr: 1}}\ntraining:\n  schedule: odd": "line 5",
		"substitutes: mlp\ntargets: mlp\ntarget_training: {objective: odd}":       "line 5",
		"substitutes: mlp\ntargets: mlp\neval_attacks:\n- mi\n- mi+odd":           "line 7",
		"substitutes: mlp\nbounds: {attack: odd}":                                 "line 4",
	} {
		_, err := planOf(t, "name: odd\ndata: mnist\n"+rest)
		testkit.Refused(t, err, want+":", "unknown", `"odd"`)
	}
}

func TestAFinishedTargetTakesNoTraining(t *testing.T) {
	for _, assignment := range []string{"target_training.epochs=2", "targets.attacks={name: fgm, eps: 1}"} {
		_, err := planOf(t, plainStudy, "targets={model: a.pt}", assignment)
		testkit.Refused(t, err, "has no effect; write start")
	}
	_, err := experiments.LoadStudy("demo", "targets={model: a.pt}", "target_training=null")
	testkit.OK(t, err)
}

func TestWilsonInterval(t *testing.T) {
	// From SciPy's binomtest(k, n).proportion_ci(method="wilson").
	for rate, want := range map[eval.Rate][2]float64{
		{Count: 81, Of: 263}: {0.25528852, 0.36620958},
		{Count: 0, Of: 20}:   {0, 0.16112516},
		{Count: 29, Of: 29}:  {0.88303020, 1},
	} {
		testkit.Near(t, "low", rate.Interval()[0], want[0], 1e-7)
		testkit.Near(t, "high", rate.Interval()[1], want[1], 1e-7)
	}
	if undefined := (eval.Rate{}); undefined.Value() != nil || undefined.Interval() != nil {
		t.Error("a rate of no images has a value")
	}
}
