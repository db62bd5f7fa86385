package results

import (
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/torch"
)

func planVariants(t *testing.T, variants string, more ...string) (*run.Run, error) {
	study, err := experiments.LoadStudy("demo", append([]string{
		"beta=inf", "early_stop=false", "training={epochs: 8, schedule: step, augment: true, weight_decay: 0.1, sam: 0.05}", "variants=" + variants,
	}, more...)...)
	if err != nil {
		return nil, err
	}
	return run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
}

func TestAVariantChangesWhatItSaysAndNoMore(t *testing.T) {
	for change, want := range map[string]string{
		"training: {optimizer: sgd}":                  `training.lr=0.1 training.momentum=0.9 training.optimizer="sgd"`,
		"training: {epochs: 4}":                       "training.epochs=4 training.milestones=[2,3]",
		"training: {augment: false, weight_decay: 0}": "training.augment=null training.weight_decay=null",
		"training: {sam: null}":                       "training.options=null",
		"training: {sam: 0}":                          "training.options=null",
		"training: {ema: 0.9}":                        "training.options.ema=0.9",
		"lrn: true, dropout: 0.5":                     "network.dropout=0.5 network.lrn=true",
		"arch: mlp":                                   `network.arch="mlp" network.channels=null network.hidden=null network.lrn=null`,
		"attacks: none":                               `attack.eps=null attack.name="none" attack.norm=null attack.steps=null`,
		"beta: 2, clip_kernel: true":                  "beta=2 clip_kernel=true validation=null",
		"beta: 2, early_stop: true":                   "beta=2",
	} {
		planned, err := planVariants(t, "{name: mine, "+change+"}")
		testkit.OK(t, err)
		text, err := yamlx.Marshal(planned.Plan.Study)
		testkit.OK(t, err)
		study, err := experiments.ReadStudy(strings.NewReader(string(text)))
		testkit.OK(t, err)
		again, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
		testkit.OK(t, err)

		subs := planned.Plan.Substitutes
		jobOf := func(sub plan.Substitute) map[string]any {
			return canon.As[map[string]any](planned.Plan.Jobs[slices.IndexFunc(planned.Plan.Jobs, func(j *jobs.Job) bool { return j.ID == sub.Model.Job })].Settings.Work.(*jobs.Train))
		}
		if got := strings.Join(differences("", jobOf(subs[0]), jobOf(subs[1])), " "); got != want {
			t.Errorf("%s changes %s", change, got)
		}
		if len(subs) != 2 || *subs[1].Baseline != 0 || canon.JSON(subs[1].Attack) != canon.JSON(subs[0].Attack) || again.Plan.Substitutes[1].Model != subs[1].Model {
			t.Errorf("%s: it is not paired with the baseline, or its resolved study is another", change)
		}
	}
}

func differences(prefix string, before, after map[string]any) (all []string) {
	for key := range before {
		after[key] = after[key] //nolint:staticcheck // A key that is gone becomes null.
	}
	for key, value := range after {
		was, _ := before[key].(map[string]any)
		if inner, _ := value.(map[string]any); inner != nil && was != nil {
			all = append(all, differences(prefix+key+".", was, inner)...)
		} else if canon.JSON(value) != canon.JSON(before[key]) {
			all = append(all, prefix+key+"="+canon.JSON(value))
		}
	}
	return slices.Sorted(slices.Values(all))
}

func TestVariantsThatWouldMisleadAreRefused(t *testing.T) {
	for want, assignments := range map[string][]string{
		"has no name":                  {"{dropout: 0.5}"},
		"changes nothing":              {"{name: a, training: {augment: true}}"},
		"lists a twice":                {"[{name: a, beta: 1}, {name: a, beta: 2}]"},
		"needs no item":                {"{name: Baseline}"},
		"needs a beta":                 {"{name: a, clip_kernel: true}"},
		"a: momentum is a setting":     {"{name: a, training: {momentum: 0.5}}"},
		"sam":                          {"{name: a, sam: 0.1}"},
		"give its values as variants":  {"{name: a, beta: 1}", "dropout=[0, 0.5]"},
		"choose on the reporting":      {"{name: a, early_stop: true}", "images.whole_test=true"},
		"list it under attacks":        {"{name: a, attacks: none}", "attacks.name=game"},
		"keeps only its last":          {"{name: a, early_stop: true}", "attacks.name=game"},
		"go together":                  {"{name: a, extra_data: mnist}"},
		"not implemented with variant": {"{name: a, beta: 1}", "images.whole=true", "targets=null", "target_training=null", "certify={eps: 0.5, pac_bayes: true}"},
	} {
		_, err := planVariants(t, assignments[0], assignments[1:]...)
		testkit.Refused(t, err, want)
	}
}

func TestALongerStudyResumesToTheSameModel(t *testing.T) {
	small := []string{"beta=inf", "early_stop=false", "targets=null", "target_training=null", "images={train: 100, validation: 20, report: 20}"}
	short, before := runMLPStudy(t, append(small, "training.epochs=2")...)
	_, unbroken := runMLPStudy(t, small...)
	study := canon.As[*experiments.Study](short.Plan.Study)
	study.Substitutes[0].Training.Epochs = 4
	longer, err := run.New(t.Context(), plan.Study{Study: study}, short.Dir, "")
	testkit.OK(t, err)
	testkit.OK(t, longer.Execute(t.Context(), torch.CPU))
	after, err := Read(longer)
	testkit.OK(t, err)
	got := after.Substitutes[0]
	if got.Training.History[1].Seconds != before.Substitutes[0].Training.History[1].Seconds || *got.TrainLoss != *unbroken.Substitutes[0].TrainLoss {
		t.Errorf("it started again, or ended elsewhere: %+v", got.Training.History)
	}
}

// A substitute that is also a target is aligned with itself, whichever attack's row asks.
func TestEachTransferGetsItsOwnTargetsAlignment(t *testing.T) {
	_, first := runMLPStudy(t, "beta=inf", "early_stop=false")
	own := first.Substitutes[0].Model
	_, stored := runMLPStudy(t, "beta=inf", "early_stop=false", "measures=true", "seeds=[1, 0]", "eval_attacks={name: pgd, steps: 2}",
		"targets=[{arch: mlp, hidden: 8}, {name: own, model: "+own+"}]")
	sub := stored.Substitutes[1]
	for _, transfer := range sub.Transfers {
		if itself := *transfer.Alignment > 0.999999; itself != (transfer.Target.Name == "own") || *transfer.Alignment <= 0 {
			t.Errorf("with %s it is %g", transfer.Target.Name, *transfer.Alignment)
		}
	}
	if len(sub.Transfers) != 4 || !(*sub.GradientNorm > 0 && *sub.Curvature > 0) {
		t.Errorf("got %+v", sub)
	}
}
