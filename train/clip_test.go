package train_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// denseNorm is the top singular value of the matrix that an operator makes of the unit inputs.
func denseNorm(op models.Operator, weight *torch.Tensor) float64 {
	s, n := weight.Session(), 1
	for _, length := range op.In {
		n *= length
	}
	units := s.Arange(n).Unsqueeze(1).Eq(s.Arange(n)).To(torch.Float32).Reshape(append([]int{n}, op.In...)...)
	values := torch.Values[float64](op.Apply(weight, units))
	var svd mat.SVD
	svd.Factorize(mat.NewDense(n, len(values)/n, values), mat.SVDNone)
	return svd.Values(nil)[0]
}

// normedTask has a batch norm of each kind: after a conv, after another, after a linear layer, and after none.
func normedTask(s *torch.Session) train.Task {
	a := models.Architecture{Input: []int{1, 8, 8}, Layers: models.Sequence{
		graph.Conv{Name: "conv", Out: 8, Kernel: 3, Stride: 2, Padding: 1},
		graph.BatchNorm{Name: "first"}, graph.BatchNorm{Name: "again"}, graph.ReLU,
		graph.BatchNorm{Name: "alone"}, graph.Flatten{},
		graph.Linear{Name: "hidden", Out: 8}, graph.BatchNorm{Name: "last"}, graph.ReLU,
		graph.Linear{Name: "out", Out: 2, Bias: true},
	}}
	s.Seed(1)
	return train.Task{
		Settings: train.Settings{Epochs: 3, BatchSize: 16, LR: 0.01},
		Model:    models.New(s, a, models.Normalization{}), Images: stripes(64, 1), Validation: stripes(40, 2), Beta: 1.5,
	}
}

func TestFoldedLayersAreWithinBeta(t *testing.T) {
	for name, change := range map[string]func(*train.Task){
		"operator":  func(*train.Task) {},
		"kernel":    func(task *train.Task) { task.ClipKernel = true },
		"ema":       func(task *train.Task) { task.Options = task.Options.With("ema", 0.9).With("sam", 0.05) },
		"posterior": func(task *train.Task) { task.Posterior, task.Beta = &train.Posterior{Sigma: 0.01, Images: 100}, 0.5 },
		"ibp": func(task *train.Task) {
			task.Objective, task.Attack = "ibp", attacks.Settings{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.01}}
		},
	} {
		testkit.Run(t, func(s *torch.Session) {
			task := normedTask(s)
			change(&task)
			result := run(t, s, task)
			for _, m := range []*models.Model{result.Final, result.EarlyStopped} {
				_, folded := m.Architecture.Graph().Fold(m.Weights)
				scale, _ := graph.BatchNorm{Name: "alone"}.Diagonal(folded)
				norms := map[string]float64{"alone": scale.Abs().Max().Item()}
				for _, op := range m.Architecture.Operators() {
					weight := folded[op.Name+".weight"]
					if task.ClipKernel {
						weight = weight.Flatten(1)
						op = models.Operator{Name: op.Name, Layer: graph.Linear{}, In: weight.Shape()[1:]}
					}
					norms[op.Name] = denseNorm(op, weight)
				}
				for layer, norm := range norms {
					if norm > task.Beta*1.0001 {
						t.Errorf("%s: %s has the norm %g, over β = %g", name, layer, norm, task.Beta)
					}
				}
				testkit.Near(t, name+": the folded conv's norm", norms["conv"], task.Beta, 1e-3)
			}
		})
	}
}

func TestAClippedModelsStatisticsFitItsWeights(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := normedTask(s)
		task.Beta, task.Epochs = 0, 10
		task.Model = run(t, s, task).Final
		task.Beta, task.Epochs, task.LR = 1.5, 1, 1e-5 // The running statistics have four steps to follow the clip.
		task.Options = task.Options.With("ema", 0.99)
		result := run(t, s, task)
		for _, m := range []*models.Model{result.Final, result.EarlyStopped} {
			testkit.OK(t, task.Images.Each(s, 64, func(x, _ *torch.Tensor) error {
				m.Architecture.Graph().Run(x, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor {
					if n.Op.Kind() == "batch_norm" { // With a momentum of 1, PyTorch's batch norm reports its input's statistics.
						mean, variance := m.Weights[n.Name()+".running_mean"].Clone(), m.Weights[n.Name()+".running_var"].Clone()
						in[0].BatchNorm(nil, nil, mean, variance, true, 1, 1e-5)
						count := float64(in[0].Numel() / mean.Len())
						testkit.AllNear(t, n.Name()+"'s mean", m.Weights[n.Name()+".running_mean"], torch.Values[float64](mean), 1e-4)
						testkit.AllNear(t, n.Name()+"'s variance", m.Weights[n.Name()+".running_var"], torch.Values[float64](variance.Mul(1-1/count)), 1e-4)
					}
					return n.Forward(m.Weights, graph.Evaluation, in...)
				})
				return nil
			}))
			out, err := eval.Pass{Model: m.Freeze(torch.Float32)}.Run(t.Context(), s, stripes(200, 3))
			if testkit.OK(t, err); out.Accuracy() < 0.9 || result.Warnings != nil || result.Collapsed {
				t.Errorf("the clipped model has the accuracy %g, and the record %+v", out.Accuracy(), result.Record)
			}
		}
	})
}

func TestTheStatisticsAreThoseOfTheImagesAsTrainedOn(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := normedTask(s)
		clear(task.Images.Pixels)
		task.Model = models.New(s, models.Architecture{Input: []int{1, 8, 8}, Layers: models.Sequence{
			graph.BatchNorm{Name: "bn"}, graph.Flatten{}, graph.Linear{Name: "out", Out: 2},
		}}, models.Normalization{})
		task.Options = task.Options.With("noise", 0.5)
		testkit.Near(t, "the variance", run(t, s, task).Final.Weights["bn.running_var"].Item(), 0.25, 0.02)
	})
}

func TestABetaThatNeverBindsLeavesTrainingAsItIs(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := normedTask(s)
		task.Optimizer, task.Beta = "sgd", 1e4
		clipped := run(t, s, task)
		task.Beta = math.Inf(1)
		plain := run(t, s, task)
		for _, p := range task.Model.Architecture.Params() {
			if p.Trained {
				testkit.AllNear(t, p.Key, clipped.Final.Weights[p.Key], torch.Values[float64](plain.Final.Weights[p.Key]), 1e-4)
			}
		}
	})
}

// Only the curve may take the norms as they are estimated, and it must change no weight.
func TestWatchingChangesNoWeight(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := normedTask(s)
		task.Validation = nil
		unwatched := run(t, s, task)
		if task.Watched = stripes(20, 2); !sameBits(run(t, s, task).Final, unwatched.Final) {
			t.Error("a watched run ends with other weights")
		}
	})
}

func TestOnlyNetworksWithBatchNormsHaveAClippingVersion(t *testing.T) {
	var versions []string
	for _, arch := range []string{"alexnet", "inception", "resnet18"} {
		versions = append(versions, fmt.Sprint(train.ClippingVersion(built(t, models.Spec{Arch: arch}))))
	}
	if got := strings.Join(versions, " "); got != "0 0 1" {
		t.Errorf("the versions are %s", got)
	}
}

func TestARelativeBetaIsAShareOfEachLayersOwnNorm(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		norms := func(m *models.Model) map[string]float64 {
			_, folded := m.Architecture.Graph().Fold(m.Weights)
			scale, _ := graph.BatchNorm{Name: "alone"}.Diagonal(m.Weights)
			all := map[string]float64{"alone": scale.Abs().Max().Item()}
			for _, op := range m.Architecture.Operators() {
				all[op.Name] = denseNorm(op, folded[op.Name+".weight"])
			}
			return all
		}
		task := normedTask(s)
		task.Beta = 0
		task.Model = run(t, s, task).Final
		before := norms(task.Model)
		for _, newHead := range []bool{false, true} {
			task.Beta, task.Relative, task.NewHead = 0.5, true, newHead
			for name, norm := range norms(run(t, s, task).Final) {
				share := norm / before[name]
				if free := newHead && name == "out"; free && share < 0.9 || !free && (share > 0.5001 || share < 0.4) {
					t.Errorf("with a new head %v, %s has %g of its norm", newHead, name, share)
				}
			}
		}
	})
}
