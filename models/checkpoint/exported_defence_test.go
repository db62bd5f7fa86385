package checkpoint_test

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// defence loads one of the exports that testdata/defences.py writes.
func defence(t *testing.T, s *torch.Session, name string) *models.Model {
	m, err := checkpoint.Load(s, "testdata/defences/"+name+".pt2")
	testkit.OK(t, err)
	return m
}

func recorded(t *testing.T, s *torch.Session, name, key string) *torch.Tensor {
	all, _, err := tensorfile.Parse(read(t, "testdata/defences/"+name+".safetensors"))
	testkit.OK(t, err)
	return all[key].Upload(s)
}

// jacobian returns the logits, and the gradient of each class's.
func jacobian(m *models.Model, x *torch.Tensor) (logits *torch.Tensor, gradients []*torch.Tensor) {
	x = x.Variable()
	logits = m.Freeze(torch.Float32)(x)
	for class := range logits.Shape()[1] {
		gradients = append(gradients, torch.DifferentiableGrad(logits.Select(1, class).Sum(), x)[0].Detach())
	}
	return logits.Detach(), gradients
}

// One batch holds copies of one image, so the spread is PyTorch's only if each has draws of its own.
func TestARandomExportHasPyTorchsDistribution(t *testing.T) {
	for name, draws := range map[string]int{"noisy": 4000, "noisy-decomposed": 4000, "shared": 1600} {
		testkit.Run(t, func(s *torch.Session) {
			m, truth := defence(t, s, name), strings.TrimSuffix(name, "-decomposed")
			if notes := m.Architecture.Program.Notes(); notes != nil != (name == "shared") {
				t.Errorf("the notes of %s are %s", name, notes)
			}
			x := recorded(t, s, truth, "x").Expand(draws, 3, 2, 2).Variable()
			logits := m.Freeze(torch.Float32)(x)
			slope := torch.Grad(logits.Sum(), x)[0].Sum(1, 2, 3)
			values := torch.Cat(1, logits.Detach(), slope.Unsqueeze(1)).To(torch.Float64)
			mean := torch.Values[float64](values.Mean(0))
			variance := torch.Values[float64](values.Sub(values.Mean(0)).Square().Mean(0))
			wantMean := torch.Values[float64](recorded(t, s, truth, "mean"))
			for i, std := range torch.Values[float64](recorded(t, s, truth, "std")) {
				what := fmt.Sprintf("in %s, column %d's ", name, i)
				testkit.Near(t, what+"mean", mean[i], wantMean[i], 5*std/math.Sqrt(float64(draws)))
				testkit.Near(t, what+"standard deviation", math.Sqrt(variance[i]), std, 0.1*std)
			}
		})
	}
}

func TestARandomExportFollowsTheSeed(t *testing.T) {
	for _, name := range []string{"noisy", "shared"} {
		testkit.Run(t, func(s *torch.Session) {
			m, x := defence(t, s, name), s.Rand(5, 3, 2, 2)
			saved := filepath.Join(t.TempDir(), "m.safetensors")
			imported := mustImport(t, s, "testdata/defences/"+name+".pt2", importer.Options{Normalization: "none"}).Model
			testkit.OK(t, checkpoint.Save(saved, imported, nil))
			loaded, err := checkpoint.Load(s, saved)
			testkit.OK(t, err)
			s.Seed(1)
			want := m.Freeze(torch.Float32)(x).Bytes()
			for _, again := range []*models.Model{loaded, imported} {
				f := again.Freeze(torch.Float32)
				s.Seed(1)
				defence(t, s, name) // Loading draws nothing.
				if !again.Architecture.IsRandom() || !bytes.Equal(f(x).Bytes(), want) || bytes.Equal(f(x).Bytes(), want) {
					t.Errorf("%s must give the seed's logits, and then others", name)
				}
				testkit.Refused(t, certify.Check(again.Architecture), "aten.", "draws random numbers")
			}
			for _, precision := range []torch.DType{torch.BFloat16, torch.Float64} {
				m.Freeze(precision)(x)
			}
		})
	}
}

func TestDropoutThatIsOnIsNoLayer(t *testing.T) {
	const off, on = `"name":"train","arg":{"as_bool":false}`, `"name":"train","arg":{"as_bool":true}`
	for _, op := range []string{"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout", "native_dropout"} {
		d, err := checkpoint.Describe(rewritten(t, plainExport, func(program []byte) []byte {
			return []byte(strings.NewReplacer(off, on, "aten.dropout.", "aten."+op+".").Replace(string(program)))
		}))
		testkit.OK(t, err)
		testkit.Refused(t, certify.Check(d.Architecture), "aten."+op, "draws random numbers")
	}
	if d, err := checkpoint.Describe(plainExport); err != nil || d.Architecture.IsRandom() {
		t.Errorf("dropout that is off is not random: %v", err)
	}
}

func TestStraightThroughHasTheSurrogatesGradient(t *testing.T) {
	for _, name := range []string{"stepped", "hidden", "floored"} {
		testkit.Run(t, func(s *torch.Session) {
			m, x := defence(t, s, name), recorded(t, s, name, "x")
			plain, _ := jacobian(m, x)
			logits, gradients := jacobian(m.StraightThrough(), x)
			near := func(what string, got, want *torch.Tensor) {
				testkit.AllNear(t, name+what, got, torch.Values[float64](want), 1e-5*want.Abs().Max().Item())
			}
			testkit.AllNear(t, name+"'s logits under BPDA", logits, torch.Values[float64](plain), 0)
			near("'s logits", logits, recorded(t, s, name, "logits"))
			for class, gradient := range gradients {
				near(fmt.Sprintf("'s gradient %d", class), gradient, recorded(t, s, name, "gradients").Select(0, class))
			}
		})
	}
}

func TestStraightThroughLeavesOtherModelsAlone(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, path := range []string{"testdata/defences/tricks.pt2", plainExport, "testdata/exported/mixed-2.13.pt2",
			meaning("straight-through"), meaning("masked"), meaning("autocast")} {
			m, err := checkpoint.Load(s, path)
			if testkit.OK(t, err); m.StraightThrough() != nil {
				t.Errorf("%s hides no gradient", path)
			}
		}
	})
}

func TestStraightThroughKeepsARandomModelsDraws(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m, x := defence(t, s, "noisy"), s.Rand(3, 3, 2, 2)
		s.Seed(1)
		want := torch.Values[float64](m.Freeze(torch.Float32)(x))
		s.Seed(1)
		testkit.AllNear(t, "the logits", m.StraightThrough().Freeze(torch.Float32)(x), want, 0)
	})
}
