package results

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func runMLPStudy(t *testing.T, assignments ...string) (*run.Run, *Results) {
	t.Helper()
	study, err := experiments.LoadStudy("demo", append([]string{
		"substitutes={arch: mlp, hidden: 32}", "targets={arch: mlp, hidden: 32}", "attacks.eps=10%", "beta=[inf, 0.7, 2]", "precision=fp32",
		"training={epochs: 4, lr: 0.01}", "target_training={epochs: 4, lr: 0.01}", "images={train: 300, validation: 100, report: 200}",
	}, assignments...)...)
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
	planned, err = run.Open(planned.Dir)
	testkit.OK(t, err)
	stored, err := Read(planned)
	testkit.OK(t, err)
	return planned, stored
}

// replay makes a study's measurements again, from its model files and the definitions.
type replay struct {
	t       *testing.T
	s       *torch.Session
	planned *run.Run
	attack  attacks.Attack
}

func (r replay) model(ref inputs.ModelRef) attacks.Classifier {
	m, err := checkpoint.Load(r.s, ref.PathIn(r.planned.Store))
	testkit.OK(r.t, err)
	return m.Freeze(torch.Float32)
}

// correct says which images the viewer gets correct, once they are attacked on the maker, if there is one.
func (r replay) correct(images *data.Images, maker *inputs.ModelRef, viewer inputs.ModelRef) (correct []bool) {
	testkit.OK(r.t, images.Each(r.s, 128, func(x, y *torch.Tensor) error {
		if maker != nil {
			x = r.attack.Perturb(r.model(*maker), x, y).Images
		}
		correct = append(correct, torch.Values[bool](r.model(viewer)(x).ArgMax(1).Eq(y))...)
		return nil
	}))
	return correct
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
	planned, stored := runMLPStudy(t, "choose_beta=true")
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{})
	testkit.OK(t, err)
	half, _ := set.Train.Split(0.5, 0)
	held, reported := set.Test.Split(0.3, 0)
	trainedOn, validation, report := set.Train.Select(half[:300]), set.Test.Select(held[:100]), set.Test.Select(reported[:200])
	eps := 0.1 * testkit.Must(set.Train.Measure(context.Background())).MeanNorm
	attack, err := attacks.Settings{Name: "fgm", Eps: &attacks.Size{Value: eps}}.Build(attacks.Units{})
	testkit.OK(t, err)

	testkit.Run(t, func(s *torch.Session) {
		r, target, baseline := replay{t, s, planned, attack}, planned.Plan.Targets[0].Model, planned.Plan.Substitutes[0].Model
		clean, baselineOwn, baselineShown := r.correct(report, nil, target), r.correct(report, &baseline, baseline), r.correct(report, &baseline, target)
		fooledInValidation := map[jobs.Beta]int{}
		for i, sub := range stored.Substitutes {
			model, transfer := planned.Plan.Substitutes[i].Model, sub.Transfers[0]
			onTrain, own, shown := r.correct(trainedOn, &model, model), r.correct(report, &model, model), r.correct(report, &model, target)
			rate := func(wrong []bool, among func(i int) bool) eval.Rate {
				return eval.Rate{Count: count(200, func(i int) bool { return among(i) && !wrong[i] }), Of: count(200, among)}
			}
			both := func(i int) bool { return clean[i] && own[i] && baselineOwn[i] }
			got := []eval.Rate{sub.TrainAccuracy, sub.TestAccuracy, transfer.Rate, transfer.ErrorAll}
			want := []eval.Rate{
				{Count: count(300, func(i int) bool { return onTrain[i] }), Of: 300}, {Count: count(200, func(i int) bool { return own[i] }), Of: 200},
				rate(shown, func(i int) bool { return clean[i] }), rate(shown, func(int) bool { return true }),
			}
			if i > 0 {
				got, want = append(got, transfer.RateInt, transfer.RateIntBaseline), append(want, rate(shown, both), rate(baselineShown, both))
			}
			if !slices.Equal(got, want) || (sub.Baseline == stored.Substitutes[0]) != (i > 0) {
				t.Errorf("%v: got %v, want %v", sub.Condition, got, want)
			}
			testkit.Near(t, "eps", *transfer.Eps, eps, 1e-12)
			if i > 0 && transfer.Gained.Count-transfer.Lost.Count != transfer.Rate.Count-sub.Baseline.Transfers[0].Rate.Count {
				t.Errorf("%v: gained %v and lost %v do not add up", sub.Condition, transfer.Gained, transfer.Lost)
			}
			examples, err := transfer.Gallery(12)
			if err != nil || len(examples) != min(12, transfer.Gained.Count) || slices.ContainsFunc(examples, func(e GalleryImage) bool { return e.Label == e.Predicted }) {
				t.Errorf("%v: got %d examples of %d, %v", sub.Condition, len(examples), transfer.Gained.Count, err)
			}
			before, after := r.correct(validation, nil, target), r.correct(validation, &model, target)
			fooledInValidation[sub.Beta] = count(100, func(i int) bool { return before[i] && !after[i] })
		}
		low, high := stored.Substitutes[1], stored.Substitutes[2]
		if low.Chosen == high.Chosen || low.Chosen != (fooledInValidation[low.Beta] >= fooledInValidation[high.Beta]) {
			t.Errorf("β = 0.7 chosen: %v, though validation gives %v", low.Chosen, fooledInValidation)
		}
	})
}

func TestASecondRunDoesNoWork(t *testing.T) {
	planned, stored := runMLPStudy(t, "beta=inf", "early_stop=false")
	written := func() (times []int64) {
		for _, job := range stored.Jobs {
			info, err := os.Stat(filepath.Join(job.Dir, engine.ResultFile))
			testkit.OK(t, err)
			times = append(times, info.ModTime().UnixNano())
		}
		return times
	}
	before := written()
	study, err := experiments.LoadStudy(filepath.Join(planned.Dir, experiments.ResolvedFile))
	testkit.OK(t, err)
	again, err := run.New(t.Context(), plan.Study{Study: study}, planned.Dir, "")
	testkit.OK(t, err)
	if pending := again.Pending(); len(pending) > 0 {
		t.Errorf("the resolved study has a new job: %s", pending[0].Label)
	}
	testkit.OK(t, again.Execute(t.Context(), torch.CPU))
	if !slices.Equal(before, written()) {
		t.Error("a result was written again")
	}

	// The same network and seed on both sides must still start apart.
	initial := func(ref inputs.ModelRef) string {
		sum, err := atomicfile.Digest(filepath.Join(planned.Store.Dir(ref.Job), jobs.InitialFile))
		testkit.OK(t, err)
		return sum
	}
	if initial(planned.Plan.Targets[0].Model) == initial(planned.Plan.Substitutes[0].Model) {
		t.Error("the target starts from the substitute's weights")
	}
}

func TestAttackGenErrIsTheDifferenceOfTwoLosses(t *testing.T) {
	planned, stored := runMLPStudy(t, "beta=inf", "early_stop=false", "attack_gen_err=true", "target_training.epochs=40")
	work := map[string]jobs.Work{}
	for _, j := range planned.Plan.Jobs {
		work[j.ID] = j.Settings.Work
	}
	var losses []float64
	transfer := planned.Plan.Substitutes[0].Transfers[0]
	for id, parts := range [][2]inputs.Part{{inputs.SubstitutePart, inputs.SubstitutePart}, {inputs.TargetPart, inputs.ReportPart}} {
		scored := work[[]string{transfer.SampleLoss, transfer.PopulationLoss}[id]].(*jobs.Eval)
		if trained := work[scored.Model.Job].(*jobs.Train).Images; trained.Part != parts[0] || trained.Examples == "" || scored.Images.Part != parts[1] {
			t.Fatalf("trained on %+v and scored on %+v, want the attacked %v", trained, scored.Images, parts)
		}
		set, err := examples.Folders(planned.Store).Get(scored.Images.Examples)
		testkit.OK(t, err)
		testkit.Run(t, func(s *torch.Session) {
			x, y := set.Attacked.Upload(s).Batch(s.Arange(set.Attacked.Len()))
			logits, loss := torch.Values[float64](replay{t: t, s: s, planned: planned}.model(scored.Model)(x)), 0.0
			for i, label := range torch.Values[int](y) {
				sum := 0.0
				for _, z := range logits[10*i : 10*i+10] {
					sum += math.Exp(z - logits[10*i+label])
				}
				loss += math.Log(sum) / float64(set.Attacked.Len())
			}
			losses = append(losses, loss)
		})
	}
	got := *stored.Substitutes[0].Transfers[0].AttackGenErr
	testkit.Near(t, "Definition 1", got, losses[0]-losses[1], 1e-5)
	if got >= 0 {
		t.Errorf("Definition 1 gives %g for a target that fits its sample", got)
	}
}

func TestAxesAndOutsideModels(t *testing.T) {
	first, stored := runMLPStudy(t, "beta=inf", "early_stop=false", "dropout=[0, 0.5]", "batch_norm=[false, true]", "weight_decay=[0, 0.1]", "training.epochs=1")
	models := map[string]bool{}
	for i, sub := range stored.Substitutes {
		sum, err := atomicfile.Digest(filepath.Join(first.Store.Dir(first.Plan.Substitutes[i].Model.Job), inputs.ModelFile))
		testkit.OK(t, err)
		models[sum] = true
		if i > 0 && sub.Baseline.Regulariser() != "β=inf, weight decay 0, dropout 0, no batch norm" {
			t.Errorf("the baseline of %v is %v", sub.Condition, sub.Baseline.Condition)
		}
	}
	if len(models) != 8 {
		t.Errorf("three axes of two values give %d models", len(models))
	}

	file := func(ref inputs.ModelRef) string { return filepath.Join(first.Store.Dir(ref.Job), inputs.ModelFile) }
	_, reused := runMLPStudy(t, "beta=inf", "early_stop=false", "training.epochs=1", "target_training={}",
		"substitutes=[{model: "+file(first.Plan.Substitutes[0].Model)+"}, {name: further, start: "+file(first.Plan.Substitutes[0].Model)+"}]",
		"targets={model: "+file(first.Plan.Targets[0].Model)+"}")
	if got, want := reused.Substitutes[0].Transfers[0].Rate, stored.Substitutes[0].Transfers[0].Rate; got != want {
		t.Errorf("the same models from files give %v, want %v", got, want)
	}
	if further, once := reused.Substitutes[1].Training.History[0].Loss, stored.Substitutes[0].Training.History[0].Loss; further >= once {
		t.Errorf("training further has the loss %g, and from scratch %g", further, once)
	}
}
