package experiments

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func runMLPStudy(t *testing.T, assignments ...string) (*Run, *Results) {
	t.Helper()
	study, err := LoadStudy("demo", append([]string{
		"substitutes={arch: mlp, hidden: 32}", "targets={arch: mlp, hidden: 32}", "attacks.eps=10%", "beta=[inf, 0.7, 2]", "precision=fp32",
		"training={epochs: 4, lr: 0.01}", "target_training={epochs: 4, lr: 0.01}", "images={train: 300, validation: 100, report: 200}",
	}, assignments...)...)
	testkit.OK(t, err)
	run, err := NewRun(study, t.TempDir(), "")
	testkit.OK(t, err)
	testkit.OK(t, run.Execute(t.Context(), torch.CPU))
	run, err = OpenRun(run.Dir())
	testkit.OK(t, err)
	results, err := run.Results()
	testkit.OK(t, err)
	return run, results
}

// replay makes a study's measurements again, from its model files and the definitions.
type replay struct {
	t      *testing.T
	s      *torch.Session
	run    *Run
	attack attacks.Attack
}

func (r replay) model(ref modelRef) attacks.Classifier {
	m, err := checkpoint.Load(r.s, ref.in(r.run.store()))
	testkit.OK(r.t, err)
	return m.Freeze(torch.Float32)
}

// right says which images the viewer gets right, once they are attacked on the maker, if there is one.
func (r replay) right(images *data.Images, maker *modelRef, viewer modelRef) (right []bool) {
	testkit.OK(r.t, images.Each(r.s, 128, func(x, y *torch.Tensor) error {
		if maker != nil {
			x = r.attack.Perturb(r.model(*maker), x, y).Images
		}
		right = append(right, torch.Values[bool](r.model(viewer)(x).ArgMax(1).Eq(y))...)
		return nil
	}))
	return right
}

func count(n int, holds func(i int) bool) (total int) {
	for i := range n {
		if holds(i) {
			total++
		}
	}
	return total
}

func TestResultsFollowTheDefinitions(t *testing.T) {
	run, results := runMLPStudy(t, "choose_beta=true")
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{})
	testkit.OK(t, err)
	half, _ := set.Train.Split(0.5, 0)
	held, reported := set.Test.Split(0.3, 0)
	trainedOn, validation, report := set.Train.Select(half[:300]), set.Test.Select(held[:100]), set.Test.Select(reported[:200])
	eps := 0.1 * set.Train.Stats().MeanNorm
	attack, err := attacks.Settings{Name: "fgm", Eps: &attacks.Size{Value: eps}}.Build(attacks.Units{})
	testkit.OK(t, err)

	testkit.Run(t, func(s *torch.Session) {
		r, target, twin := replay{t, s, run, attack}, run.plan.Targets[0].Model, run.plan.Substitutes[0].Model
		clean, twinOwn, twinShown := r.right(report, nil, target), r.right(report, &twin, twin), r.right(report, &twin, target)
		fooledInValidation := map[Beta]int{}
		for i, sub := range results.Substitutes {
			model, transfer := run.plan.Substitutes[i].Model, sub.Transfers[0]
			onTrain, own, shown := r.right(trainedOn, &model, model), r.right(report, &model, model), r.right(report, &model, target)
			rate := func(wrong []bool, among func(i int) bool) eval.Rate {
				return eval.Rate{Count: count(200, func(i int) bool { return among(i) && !wrong[i] }), Of: count(200, among)}
			}
			both := func(i int) bool { return clean[i] && own[i] && twinOwn[i] }
			got := []eval.Rate{sub.TrainAccuracy, sub.TestAccuracy, transfer.Rate, transfer.ErrorAll}
			want := []eval.Rate{
				{Count: count(300, func(i int) bool { return onTrain[i] }), Of: 300}, {Count: count(200, func(i int) bool { return own[i] }), Of: 200},
				rate(shown, func(i int) bool { return clean[i] }), rate(shown, func(int) bool { return true }),
			}
			if i > 0 {
				got, want = append(got, transfer.RateInt, transfer.RateIntTwin), append(want, rate(shown, both), rate(twinShown, both))
			}
			if !slices.Equal(got, want) || (sub.Twin == results.Substitutes[0]) != (i > 0) {
				t.Errorf("%v: got %v, want %v", sub.Variant, got, want)
			}
			testkit.Near(t, "eps", *transfer.Eps, eps, 1e-12)
			if i > 0 && transfer.Gained.Count-transfer.Lost.Count != transfer.Rate.Count-sub.Twin.Transfers[0].Rate.Count {
				t.Errorf("%v: gained %v and lost %v do not add up", sub.Variant, transfer.Gained, transfer.Lost)
			}
			examples, err := transfer.Gallery(12)
			if err != nil || len(examples) != min(12, transfer.Gained.Count) || slices.ContainsFunc(examples, func(e GalleryImage) bool { return e.Label == e.Predicted }) {
				t.Errorf("%v: got %d examples of %d, %v", sub.Variant, len(examples), transfer.Gained.Count, err)
			}
			before, after := r.right(validation, nil, target), r.right(validation, &model, target)
			fooledInValidation[sub.Beta] = count(100, func(i int) bool { return before[i] && !after[i] })
		}
		low, high := results.Substitutes[1], results.Substitutes[2]
		if low.Chosen == high.Chosen || low.Chosen != (fooledInValidation[low.Beta] >= fooledInValidation[high.Beta]) {
			t.Errorf("β = 0.7 chosen: %v, though validation gives %v", low.Chosen, fooledInValidation)
		}
	})
}

func TestThePartsOfAStudyAreDisjoint(t *testing.T) {
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{})
	testkit.OK(t, err)
	for _, pair := range [][2]part{{substitutePart, targetPart}, {validationPart, reportPart}, {holdoutPart, fitPart}} {
		var all []int
		var split *data.Images
		for _, p := range pair {
			var positions []int
			split, positions, err = (&dataset{Set: set}).positions(source{Part: p, Seed: 3})
			testkit.OK(t, err)
			all = append(all, positions...)
		}
		slices.Sort(all)
		if len(all) != split.Len() || len(slices.Compact(all)) != split.Len() {
			t.Errorf("%v do not share out their split", pair)
		}
	}
}

func TestASecondRunDoesNoWork(t *testing.T) {
	run, results := runMLPStudy(t, "beta=inf", "early_stop=false")
	written := func() (times []int64) {
		for _, job := range results.Jobs {
			info, err := os.Stat(filepath.Join(job.Dir, engine.ResultFile))
			testkit.OK(t, err)
			times = append(times, info.ModTime().UnixNano())
		}
		return times
	}
	before := written()
	study, err := LoadStudy(filepath.Join(run.Dir(), resolvedFile))
	testkit.OK(t, err)
	again, err := NewRun(study, run.Dir(), "")
	testkit.OK(t, err)
	if pending := again.pending(); len(pending) > 0 {
		t.Errorf("the resolved study has a new job: %s", pending[0].Label)
	}
	testkit.OK(t, again.Execute(t.Context(), torch.CPU))
	if !slices.Equal(before, written()) {
		t.Error("a result was written again")
	}

	// The same network and seed on both sides must still start apart.
	initial := func(ref modelRef) string {
		sum, err := engine.Digest(filepath.Join(run.store().Dir(ref.Job), initialFile))
		testkit.OK(t, err)
		return sum
	}
	if initial(run.plan.Targets[0].Model) == initial(run.plan.Substitutes[0].Model) {
		t.Error("the target starts from the substitute's weights")
	}
}

func TestAttackGenErrIsTheDifferenceOfTwoLosses(t *testing.T) {
	run, results := runMLPStudy(t, "beta=inf", "early_stop=false", "attack_gen_err=true", "target_training.epochs=40")
	jobs := map[string]settings{}
	for _, j := range run.plan.Jobs {
		jobs[j.ID] = j.Settings
	}
	var losses []float64
	transfer := run.plan.Substitutes[0].Transfers[0]
	for id, parts := range [][2]part{{substitutePart, substitutePart}, {targetPart, reportPart}} {
		scored := jobs[[]string{transfer.SampleLoss, transfer.PopulationLoss}[id]].Eval
		if trained := jobs[scored.Model.Job].Train.Images; trained.Part != parts[0] || trained.Examples == "" || scored.Images.Part != parts[1] {
			t.Fatalf("trained on %+v and scored on %+v, want the attacked %v", trained, scored.Images, parts)
		}
		_, examples, err := readExamples(filepath.Join(run.store().Dir(scored.Images.Examples), examplesFile))
		testkit.OK(t, err)
		testkit.Run(t, func(s *torch.Session) {
			x, y := examples.Upload(s).Batch(s.Arange(examples.Len()))
			logits, loss := torch.Values[float64](replay{t: t, s: s, run: run}.model(scored.Model)(x)), 0.0
			for i, label := range torch.Values[int](y) {
				sum := 0.0
				for _, z := range logits[10*i : 10*i+10] {
					sum += math.Exp(z - logits[10*i+label])
				}
				loss += math.Log(sum) / float64(examples.Len())
			}
			losses = append(losses, loss)
		})
	}
	got := *results.Substitutes[0].Transfers[0].AttackGenErr
	testkit.Near(t, "Definition 1", got, losses[0]-losses[1], 1e-5)
	if got >= 0 {
		t.Errorf("Definition 1 gives %g for a target that fits its sample", got)
	}
}

func TestAxesAndOutsideModels(t *testing.T) {
	first, results := runMLPStudy(t, "beta=inf", "early_stop=false", "dropout=[0, 0.5]", "batch_norm=[false, true]", "weight_decay=[0, 0.1]", "training.epochs=1")
	models := map[string]bool{}
	for i, sub := range results.Substitutes {
		sum, err := engine.Digest(filepath.Join(first.store().Dir(first.plan.Substitutes[i].Model.Job), modelFile))
		testkit.OK(t, err)
		models[sum] = true
		if i > 0 && sub.Twin.Regulariser() != "β=inf, weight decay 0, dropout 0, no batch norm" {
			t.Errorf("the twin of %v is %v", sub.Variant, sub.Twin.Variant)
		}
	}
	if len(models) != 8 {
		t.Errorf("three axes of two values give %d models", len(models))
	}

	file := func(ref modelRef) string { return filepath.Join(first.store().Dir(ref.Job), modelFile) }
	_, reused := runMLPStudy(t, "beta=inf", "early_stop=false", "training.epochs=1", "target_training={}",
		"substitutes=[{model: "+file(first.plan.Substitutes[0].Model)+"}, {name: further, start: "+file(first.plan.Substitutes[0].Model)+"}]",
		"targets={model: "+file(first.plan.Targets[0].Model)+"}")
	if got, want := reused.Substitutes[0].Transfers[0].Rate, results.Substitutes[0].Transfers[0].Rate; got != want {
		t.Errorf("the same models from files give %v, want %v", got, want)
	}
	if further, once := reused.Substitutes[1].Training.History[0].Loss, results.Substitutes[0].Training.History[0].Loss; further >= once {
		t.Errorf("training further has the loss %g, and from scratch %g", further, once)
	}
}
