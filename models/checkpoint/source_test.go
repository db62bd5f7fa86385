package checkpoint_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestParametrizationsAndWrappersGivePyTorchsLogits(t *testing.T) {
	var logits map[string][]float64
	readJSON(t, "testdata/wrapped.json", &logits)
	notes := map[string]string{
		"pruned.pt": "under pruning", "averaged.pt": "left out n_averaged", "criterion.pt": "left out criterion.weight and step",
		"ema.pt": "left out online_model.features.0.weight", "teacher+student.pt": "left out teacher.weight and teacher.bias",
	}
	for name, want := range logits {
		t.Run(name, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				options := optionsFor(name)
				options.Arch = small
				imported := mustImport(t, s, "testdata/wrapped/"+name, options)
				x, _ := parity.Batch(s)
				testkit.AllNear(t, "logits", imported.Model.Freeze(torch.Float32)(x), want, 1e-4)
				if !strings.Contains(fmt.Sprint(imported.Notes), notes[name]) {
					t.Errorf("the notes lack %q: %q", notes[name], imported.Notes)
				}
			})
		})
	}
}

func TestWhatAFileLeavesOpenIsRefused(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		options := importer.Options{Arch: small, Normalization: "none"}
		refuseImport(t, s, "testdata/wrapped/twins.pt", options, "under first. and second.", "`key`")
		refuseImport(t, s, "testdata/wrapped/orthogonal.pt", options, "linear.parametrizations", "remove_parametrizations")
		refuseImport(t, s, "testdata/wrapped/teacher+student.pt", options, "`key` student")
		refuseImport(t, s, "testdata/wrapped/inner+ema_model.pt", options, "under ema or model", "`key`")
		options.Activation = "silu"
		refuseImport(t, s, "testdata/layouts/bare.pt", options, "leave `activation` out")
	})
}

func TestABuiltInNetworkUnderAnyPrefix(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		want, weights := build(t, s, models.Spec{Arch: "resnet20", Width: 0.25, Activation: "silu"}, 3, 32, 10), models.Weights{}
		for key, w := range want.Weights {
			weights["learner._fsdp_wrapped_module.net."+key] = w
		}
		same(t, mustImport(t, s, foreign(t, weights), importer.Options{Normalization: "none", Activation: "Swish"}).Model, want)
	})
}

func TestALazilyNegatedTensor(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		testkit.AllNear(t, "the weight", mustImport(t, s, "testdata/wrapped/negated.pt", raw).Model.Weights["fc.weight"], []float64{-1, 2}, 0)
	})
}

func TestSpectralNormOverTheColumnsOfASquareLayer(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		options := importer.Options{Normalization: "none", Height: 1, Width: 2}
		testkit.AllNear(t, "the weight", mustImport(t, s, "testdata/wrapped/square.pt", options).Model.Weights["fc.weight"], []float64{0, 1, 0.25, 0}, 1e-5)
	})
}

func TestOneLogitBecomesTwo(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		path := foreign(t, models.Weights{"fc.weight": s.Full(torch.Float32, 1, 1, 4), "fc.bias": s.Full(torch.Float32, -1, 1)})
		logits := mustImport(t, s, path, raw).Model.Freeze(torch.Float32)(s.Full(torch.Float32, 1, 1, 1, 2, 2))
		testkit.AllNear(t, "logits", logits, []float64{0, 3}, 0)
	})
}

// The labels are a network's own predictions, so only its true activation gets them all.
func TestDataFindsTheActivation(t *testing.T) {
	for _, activation := range []graph.Activation{"relu", "tanh", "leaky_relu:0.2", "silu"} {
		testkit.Run(t, func(s *torch.Session) {
			s.Seed(1)
			a, err := models.Spec{Arch: "mlp", Hidden: []int{30, 30}, Activation: activation, Init: models.KaimingInit}.Build(data.Shape{Channels: 1, Height: 4, Width: 4}, 5)
			testkit.OK(t, err)
			m, x := models.New(s, a, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.5}}), s.Rand(3000, 1, 4, 4)
			images := &data.Images{Shape: a.InputShape(), Floats: torch.Values[float32](x), Labels: torch.Values[int](m.Freeze(torch.Float32)(x).ArgMax(1))}
			imported := mustImport(t, s, foreign(t, m.Weights), importer.Options{Data: &data.Set{Train: images}})
			if !reflect.DeepEqual(imported.Model.Architecture.Layers, a.Layers) || !strings.Contains(fmt.Sprint(imported.Notes), "`activation` sets another") {
				t.Errorf("%s: got %v, with %v and %q", activation, imported.Model.Architecture.Layers, imported.Trials, imported.Notes)
			}
		})
	}
}
