// Package api holds what the manual promises: the lists beside this file, and here the Go names that it shows.
package api

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/cli"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// The compiler checks these, which other tests run.
var (
	_ func()                                                                        = cli.Main
	_ func(*data.Images, bool, data.Reader) *data.Images                            = data.Stream
	_ func(*data.Images, *torch.Session, int, func(x, y *torch.Tensor) error) error = (*data.Images).Each
	_                                                                               = (*data.Images).Batches

	_ = train.Hook{
		State:        map[string]*torch.Tensor{},
		StepWeights:  func(models.Weights) {},
		FinalWeights: func(models.Weights) {},
		AfterStep:    func(w models.Weights) { w["a"].CopyFrom(w["b"]) },
		BeforeAttack: func(*train.Batch) {},
		Batch:        func(*train.Batch) {},
		Gradients:    func([]*torch.Tensor) {},
		Displace:     func(weights, _ []*torch.Tensor) []*torch.Tensor { return weights },
		Penalty:      func(_ train.Batch, logits *torch.Tensor) *torch.Tensor { return logits.Square().Mean(1) },
		AfterEpoch:   func(context.Context, *train.Epoch, func() *models.Model) error { return nil },
	}
)

// signStep is FGSM, as an attack that also looks inside the network.
type signStep struct {
	attacks.Ball
	network *graph.Compiled
}

func (a signStep) Inside(network *graph.Compiled) (attacks.Attack, error) {
	a.network = network
	return a, nil
}

func (a signStep) Perturb(f attacks.Classifier, x, y *torch.Tensor) (result attacks.Result) {
	a.network.Tapped(nil, func() {
		gradient, _ := attacks.Gradient(f, x, func(logits *torch.Tensor) *torch.Tensor { return logits.CrossEntropy(y) })
		result.Images = x.Add(gradient.Sign().Mul(a.Eps)).Clamp(0, 1)
	})
	return result
}

var _ attacks.Intrusive = signStep{}

func init() {
	attacks.Register(attacks.Definition{
		Name: "sign-step", Usage: "one step", Version: 1, Takes: []string{"eps"}, Defaults: attacks.Settings{}, Options: []option.Spec{},
		Check:     func(attacks.Settings) error { return nil },
		Gradients: func(attacks.Settings) int { return 1 },
		New:       func(s attacks.Setup) (attacks.Attack, error) { return signStep{Ball: s.Ball}, nil },
	})
	train.RegisterObjective(train.Objective{Name: "own", Version: 1, PlainLoss: true, New: func(train.Settings, *models.Model) train.Hook {
		return train.Hook{Loss: func(b train.Batch) (_, _ *torch.Tensor) {
			logits := b.Forward(b.Attacked)
			return b.CrossEntropy(logits), logits
		}}
	}})
	train.RegisterRegulariser(train.Regulariser{Name: "idle", Version: 1, Usage: "do nothing", New: func(float64, *models.Model) train.Hook { return train.Hook{} }})
	experiments.RegisterAxis("lr", func(n *experiments.Network, rate float64) { n.Training.LR = rate })
	data.RegisterFormat(data.Format{Name: "own", Version: 1, Single: regexp.MustCompile(`\.own$`), Read: func(map[string][]byte) (*data.Set, error) {
		return &data.Set{}, nil
	}})
}

func TestTheDocumentedLibraryTrainsAttacksAndProves(t *testing.T) {
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{Stream: true})
	testkit.OK(t, err)
	images, err := set.Test.First(50).Load(t.Context())
	testkit.OK(t, err)
	testkit.Run(t, func(s *torch.Session) {
		a, err := models.Spec{Arch: "mlp", Hidden: []int{16}}.Build(images.Shape, 10)
		testkit.OK(t, err)
		task := train.Task{Model: models.New(s, a, models.Normalization{}), Images: set.Train.First(500), Hooks: []train.Hook{{}}}
		task.Settings = train.Settings{Epochs: 3, BatchSize: 20, LR: 0.003, Objective: "own"}
		trained, err := task.Run(t.Context(), s)
		testkit.OK(t, err)
		path := filepath.Join(t.TempDir(), "model.safetensors")
		testkit.OK(t, checkpoint.Save(path, trained.Final, nil))
		m, err := checkpoint.Load(s, path)
		testkit.OK(t, err)

		budget := &attacks.Size{Value: 0.02}
		f, network := m.Open(torch.Float32)
		attacked := func(name string) int {
			attack, err := attacks.Settings{Name: name, Norm: attacks.Linf, Eps: budget}.Build(attacks.Units{})
			testkit.OK(t, err)
			attack, err = attacks.Inside(attack, network)
			testkit.OK(t, err)
			out, _, err := eval.Pass{Model: f, Attack: attack}.Transfer(t.Context(), s, images, f)
			testkit.OK(t, err)
			return out.Correct()
		}
		proven, err := certify.Task{Settings: certify.Settings{Norm: attacks.Linf, Eps: budget}, Model: m}.Run(t.Context(), s, images)
		testkit.OK(t, err)
		if own, builtIn := attacked("sign-step"), attacked("fgm"); own != builtIn || proven.Certified > own || proven.Certified == 0 {
			t.Errorf("its own attack leaves %d, fgm %d, and %d are certified", own, builtIn, proven.Certified)
		}
		bounded, err := bounds.Task{Model: m, Train: images}.Run(t.Context(), s)
		if testkit.OK(t, err); bounded.Clean.Train.Accuracy != float64(proven.Correct)/50 {
			t.Errorf("the bounds have the accuracy %g, and the certificate %d of 50", bounded.Clean.Train.Accuracy, proven.Correct)
		}
	})
}

func TestTheDocumentedLibraryReportsARun(t *testing.T) {
	dir := t.TempDir()
	testkit.OK(t, os.CopyFS(dir, os.DirFS("../cmd/advgap/testdata/v1/run")))
	summary, err := report.Write(dir)
	if testkit.OK(t, err); summary.Done != 16 {
		t.Errorf("%d jobs are done", summary.Done)
	}
}
