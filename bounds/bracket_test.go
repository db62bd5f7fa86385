package bounds

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// With weights w and −w the certificate is exact, in L∞ too if |w| is flat. Here
// the margin is 2·w·(x − ½)/¼, so an image is robust up to |w·(x − ½)|/‖w‖.
func TestTheAccuracyBoundsMeetOnALinearModel(t *testing.T) {
	for norm, dual := range map[attacks.Norm]float64{attacks.L2: 2, attacks.Linf: 4} {
		testkit.Run(t, func(s *torch.Session) {
			m := build(t, s, []int{1, 2, 2}, map[string][]float32{"w.weight": {1, -1, 1, 1, -1, 1, -1, -1}}, graph.Flatten{}, graph.Linear{Name: "w", Out: 2})
			m = models.Assemble(s, m.Architecture, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.25}}, m.Weights)
			images := labelled(s, m, 40)
			for i, v := range images.Floats { // away from the box, which would blunt the attack
				images.Floats[i] = 0.5 + (v-0.5)/4
			}
			const eps = 0.02
			b := mustRun(t, s, Task{Model: m, Train: images, Attack: pgd(norm, eps)}).Bracket
			for _, p := range b.Points {
				robust := 0.0
				for i := range images.Len() {
					if x := images.Floats[4*i:]; math.Abs(float64(x[0]-x[1]+x[2]+x[3]-1))/dual > p.Eps {
						robust++
					}
				}
				testkit.Near(t, "certified", p.Certified, robust/40, 0)
				testkit.Near(t, "attacked", p.Attacked, robust/40, 0)
			}
			if len(b.Points) < 12 || b.Split != "train" || b.Accuracy != 1 {
				t.Errorf("got %+v", b)
			}
		})
	}
}

func TestNoAttackBreaksACertifiedImage(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv := func(name string, kernel, stride int) graph.Conv {
			return graph.Conv{Name: name, Out: 2, Kernel: kernel, Stride: stride, Padding: kernel / 2}
		}
		m := build(t, s, []int{2, 4, 4}, nil,
			models.Sum{{graph.BatchNorm{Name: "bn"}, graph.Activation("elu"), conv("a", 3, 1)}, {}},
			models.Concat{{conv("b", 3, 2), graph.ReLU}, {graph.AvgPool{Kernel: 3, Stride: 2, Padding: 1}}},
			graph.Flatten{}, graph.Linear{Name: "fc", Out: 4})
		m = models.Assemble(s, m.Architecture, models.Normalization{Mean: []float64{0.5, 0.4}, Std: []float64{0.2, 0.25}}, m.Weights)
		images := labelled(s, m, 40)
		_, lnL := measured(t, s, m, Operator)
		r := &run{session: s, classifier: m.Freeze(torch.Float32), scale: scaleOf(s, m)}
		clean, err := r.pass("", r.classifier, nil).Run(t.Context(), s, images)
		testkit.OK(t, err)
		for _, norm := range []attacks.Norm{attacks.L2, attacks.Linf} {
			radii := lists.Each(clean.Margins, func(margin float64) float64 { return r.certifiedRadius(margin, lnL, norm) })
			eps, fallen := sorted(radii).percentile(70), 0 // so that 12 images are certified
			for _, settings := range []attacks.Settings{
				{Name: "fgm"}, {Name: "pgd"}, {Name: "mi"}, {Name: "ni"}, {Name: "di+ti+si"},
				{Name: "apgd-ce"}, {Name: "apgd-t", Steps: 20}, {Name: "fab-t", Steps: 20}, {Name: "square", Steps: 100},
			} {
				settings.Norm, settings.Eps, settings.Exhaustive = norm, &attacks.Size{Value: eps}, true
				attack, err := settings.Build(attacks.Units{})
				testkit.OK(t, err)
				outcome, err := r.pass("", r.classifier, attack).Run(t.Context(), s, images)
				testkit.OK(t, err)
				for i, margin := range outcome.LeastMargins {
					if margin <= 0 && radii[i] > eps {
						t.Errorf("%v broke image %d, certified up to %g", settings, i, radii[i])
					} else if margin <= 0 {
						fallen++
					}
				}
			}
			if certified := len(sorted(radii).above(eps)); certified != 12 || fallen == 0 {
				t.Errorf("%s: %d images are certified and %d fell, so the test shows nothing", norm, certified, fallen)
			}
		}
	})
}

func TestTheCertificateIgnoresTheConvention(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := plain(t, s)
		task := Task{Model: m, Train: labelled(s, m, 5)}
		operator := mustRun(t, s, task)
		task.Convention = Kernel
		kernel := mustRun(t, s, task)
		if *kernel.Log10Lipschitz != *operator.Log10Lipschitz || !slices.Equal(kernel.Bracket.Points, operator.Bracket.Points) || *kernel.Log10Phi >= *operator.Log10Phi {
			t.Errorf("got %+v and %+v", kernel, operator)
		}
		wantNote(t, kernel, AssumptionNote, "kernel convention")
	})
}

// The first half of these images are all right, and the second all wrong.
func TestTheAccuracyBoundsSpanImagesThatAreSortedByClass(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Test = task.Test.Select(slices.Concat(slices.Repeat([]int{1}, sweepImages), slices.Repeat([]int{0}, sweepImages)))
		task.Attack = pgd(attacks.L2, 0.01)
		b := mustRun(t, s, task).Bracket
		if first := b.Points[0]; b.N != sweepImages || b.Accuracy != 0.5 || first.Certified != 0.5 || first.Attacked != 0.5 {
			t.Errorf("got %+v", b)
		}
	})
}

// Under a bias of 4096, float32 rounds a margin of 2.8e-4 up to 4.9e-4.
func TestTheAccuracyBoundsAllowForRounding(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, []int{1, 1, 1}, map[string][]float32{"w.weight": {1, 0}, "w.bias": {4096, 4096.5}},
			graph.Flatten{}, graph.Linear{Name: "w", Out: 2, Bias: true})
		images := &data.Images{Shape: m.Architecture.InputShape(), Floats: []float32{0.50028}, Labels: []int{0}}
		for _, p := range mustRun(t, s, Task{Model: m, Train: images, Attack: pgd(attacks.L2, 0.00033)}).Bracket.Points {
			if p.Certified > 0 {
				t.Errorf("got %+v", p)
			}
		}
	})
}

func TestBoundsThatCrossAreAnError(t *testing.T) {
	e := sweep{radii: []float64{0.1, 0.3}, broken: []float64{0.2, 0.2}}
	if err := e.check([]int{0, 7}); err == nil || !strings.Contains(err.Error(), "image 7") {
		t.Errorf("got %v", err)
	}
}

func TestThePointsLieWhereTheAccuracyBoundsChange(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := plain(t, s)
		points := mustRun(t, s, Task{Model: m, Train: labelled(s, m, 40), Attack: pgd(attacks.L2, 0.1)}).Bracket.Points
		flat := 0
		for i, p := range points[1:] {
			if change(points[i], p) == 0 {
				flat++
			}
		}
		if len(points) < 8 || 4*flat > len(points) || points[0].Certified != 1 {
			t.Errorf("got %+v", points)
		}
	})
}

func TestNotesSpeakOnlyOfWhatIsThere(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := plain(t, s)
		task := Task{Model: m, Train: labelled(s, m, 5), OnTest: true}
		if r := mustRun(t, s, task); r.Split != "test" || r.Bracket.Split != "test" || noted(r, EstimateNote, "training") {
			t.Errorf("got %+v", r)
		}
		task.NoBracket = true
		if r := mustRun(t, s, task); noted(r, UndefinedNote, "local response") {
			t.Errorf("got %v", r.Notes)
		}
	})
}
