package certify_test

import (
	"fmt"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/pretrained"
	"github.com/advgap/advgap/torch"
)

func testImages(t testing.TB, model string, n int) *data.Images {
	t.Helper()
	path := map[string]string{"wong-kolter": "data/mnist", "resnet2b": "data/cifar-10-sample.tar.gz"}[model]
	set, err := data.Open(t.Context(), testkit.Data(t, path), data.Options{Stream: true})
	testkit.OK(t, err)
	return set.Test.First(n)
}

func within(method certify.Method, norm attacks.Norm, eps float64) certify.Settings {
	return certify.Settings{Method: method, Norm: norm, Eps: &attacks.Size{Value: eps}}
}

// The counts and margins are those of auto_LiRPA 0.7.1.
func TestMarginsAreAutoLiRPAs(t *testing.T) {
	for _, c := range []struct {
		model                 string
		method                certify.Method
		eps                   float64
		n, correct, certified int
		margins               []float64
	}{
		{"wong-kolter", certify.CROWN, 0.1, 200, 199, 193, []float64{9.0969, 5.1305, 6.3262}},
		{"wong-kolter", certify.CROWN, 0.01, 200, 199, 198, []float64{11.0740, 7.4966, 7.6776}},
		{"wong-kolter", certify.IBP, 0.01, 200, 199, 43, []float64{2.2213, -3.3039, -0.6015}},
		{"resnet2b", certify.CROWN, 2. / 255, 100, 72, 29, []float64{-2.8441, -0.9619, 1.6324}},
		{"resnet2b", certify.CROWN, 1. / 255, 3, 1, 2, []float64{-1.4203, 0.8304, 3.4431}},
	} {
		t.Run(fmt.Sprint(c.model, c.method, c.eps), func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				task := certify.Task{Settings: within(c.method, attacks.Linf, c.eps), Model: pretrained.Load(t, s, c.model)}
				out, err := task.Run(t.Context(), s, testImages(t, c.model, c.n))
				testkit.OK(t, err)
				if out.Certified != c.certified || c.n > 3 && out.Correct != c.correct {
					t.Errorf("%d are correct and %d certified, want %d and %d", out.Correct, out.Certified, c.correct, c.certified)
				}
				for i, want := range c.margins {
					testkit.Near(t, "margin", out.Margins[i], want, 0.001)
				}
			})
		})
	}
}

func TestAutoAttackBreaksNoCertifiedImage(t *testing.T) {
	testkit.Claim(t)
	cases := []struct {
		model string
		ball  attacks.Ball
	}{
		{"wong-kolter", attacks.Ball{Norm: attacks.Linf, Eps: 0.12}}, {"resnet2b", attacks.Ball{Norm: attacks.L2, Eps: 0.02}},
		{"wong-kolter", attacks.Ball{Norm: attacks.L2, Eps: 0.1}}, {"resnet2b", attacks.Ball{Norm: attacks.Linf, Eps: 1. / 255}},
	}
	for _, c := range testkit.Sized(cases[:2], cases) {
		testkit.Run(t, func(s *torch.Session) {
			model, images := pretrained.Load(t, s, c.model), testImages(t, c.model, testkit.Sized(8, 20))
			settings := within(certify.CROWN, c.ball.Norm, c.ball.Eps)
			proven, err := certify.Task{Settings: settings, Model: model}.Run(t.Context(), s, images)
			testkit.OK(t, err)
			auto, err := attacks.Settings{Name: "auto", Norm: c.ball.Norm, Eps: settings.Eps}.Build(attacks.Units{Classes: 10})
			testkit.OK(t, err)
			out, err := eval.Pass{Model: model.Freeze(torch.Float32), Attack: auto}.Run(t.Context(), s, images)
			testkit.OK(t, err)
			t.Logf("%v: %d certified, %d unbroken", c, proven.Certified, out.Correct())
			for i, margin := range out.LeastMargins {
				if margin < proven.Margins[i] || proven.Certified == 0 {
					t.Fatalf("%v: image %d has the margin %g, and %g was proven; %d are certified", c, i, margin, proven.Margins[i], proven.Certified)
				}
			}
		})
	}
}

func BenchmarkCROWN(b *testing.B) {
	for model, eps := range map[string]float64{"wong-kolter": 0.1, "resnet2b": 2. / 255} {
		b.Run(model, func(b *testing.B) {
			testkit.Run(b, func(s *torch.Session) {
				task, images := certify.Task{Settings: within(certify.CROWN, attacks.Linf, eps), Model: pretrained.Load(b, s, model)}, testImages(b, model, 32)
				for b.Loop() {
					_, err := task.Run(b.Context(), s, images)
					testkit.OK(b, err)
				}
				b.ReportMetric(1e3*b.Elapsed().Seconds()/float64(b.N*images.Len()), "ms/image")
			})
		})
	}
}
