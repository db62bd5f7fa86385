// Package bounds turns two papers' theorems into numbers for one model: the
// robust generalization bounds of Xiao, Sun and Luo ("PAC-Bayesian
// Spectrally-Normalized Bounds for Adversarially Robust Generalization"), and the
// bound on an attack's generalization error of Wang and Farnia ("On the Role of
// Generalization in Transferability of Adversarial Examples"). Beside them it
// measures the gaps that they bound, and certifies what the norms can.
package bounds

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A Task asks for the bounds of one model.
type Task struct {
	Settings
	Model   *models.Model
	Initial *models.Model   // the model before training, for two of Neyshabur's bounds; may be nil
	Targets []*models.Model // the classifiers that the model's attacks are meant for; may be nil

	Train *data.Images // the theorems' m images
	Test  *data.Images // for the measured gaps and the bounds on robust accuracy; may be nil

	OnTest bool // says that Train holds images of the test split, so that the report calls them so

	Attack    attacks.Settings // finds the robust margins; the zero value leaves the robust bounds out
	Units     attacks.Units    // only MeanNorm is read; the rest is the model's
	BatchSize int              // 0 means 128
	NoBracket bool             // leave out the bounds on robust accuracy, which can take most of the time
	Seed      int
}

// run is a task under way.
type run struct {
	Task
	session    *torch.Session
	classifier attacks.Classifier
	scale      scale
	report     *Report
	warnings   []string // about the attack
	sweepNote  string   // on the certificates that were not tried
	unbounded  bool     // whether the network has no Lipschitz bound
}

// Run measures the model and evaluates the theorems. It reseeds the session.
func (t Task) Run(ctx context.Context, s *torch.Session) (_ *Report, err error) {
	if t.Settings, err = t.Resolve(); err != nil {
		return nil, err
	}
	t.Attack.Exhaustive, t.Units.Std, t.Units.Classes = true, t.Model.Normalization.Std, t.Model.Architecture.Classes()
	if t.Attack, err = t.Attack.Resolve(); err != nil {
		return nil, err
	}
	if t.Test != nil && t.Test.Len() == 0 {
		t.Test = nil
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	attack, err := t.Attack.Build(t.Units)
	if err != nil {
		return nil, err
	}
	t.BatchSize = cmp.Or(t.BatchSize, eval.DefaultBatchSize)
	r := &run{Task: t, session: s, report: &Report{Convention: t.Convention, Delta: t.Delta, Attack: t.Attack}}
	if t.OnTest {
		r.report.Split = "test"
	}
	s.Seed(t.Seed)
	if err := s.Scope(func() error { return r.evaluate(ctx, attack) }); err != nil {
		return nil, err
	}
	return r.report, nil
}

func (t Task) check() error {
	if t.Train == nil || t.Train.Len() == 0 {
		return fault.Newf("the bounds need training images, and there are none")
	}
	a := t.Model.Architecture
	for _, images := range []*data.Images{t.Train, cmp.Or(t.Test, t.Train)} {
		if err := eval.Fits(images, a.InputShape(), a.Classes()); err != nil {
			return err
		}
	}
	if t.Timeout > 0 {
		if t.NoBracket || t.Attack.Eps == nil || t.Attack.Eps.Value == 0 || t.Attack.Norm == attacks.L1 {
			return fault.Newf("`timeout` is for the bounds on robust accuracy at an attack's `eps`, in l2 or linf; name such an attack")
		} else if err := certify.CheckUnrolled(a); err != nil {
			return fault.In("`timeout`", err)
		}
	}
	for i, target := range t.Targets {
		if b := target.Architecture; b.InputShape() != a.InputShape() || b.Classes() != a.Classes() {
			return fault.Newf("target %d puts %v images in %d classes, but the model puts %v images in %d",
				i+1, b.InputShape(), b.Classes(), a.InputShape(), a.Classes())
		}
	}
	if t.Initial == nil {
		return nil
	}
	shapes := map[string][]int{}
	for key, w := range t.Initial.Weights {
		shapes[key] = w.Shape()
	}
	return fault.In("the initial weights", a.CheckShapes(shapes))
}

func (r *run) evaluate(ctx context.Context, attack attacks.Attack) error {
	classifier, network := r.Model.WithoutSoftmax().Open(torch.Float32)
	attack, err := attacks.Inside(attack, network)
	if r.classifier = classifier; err != nil {
		return err
	}
	if err := r.checkLogits(attack); err != nil {
		return err
	}
	net, initial, targets, err := r.networks(ctx)
	if err != nil {
		return err
	}
	lnL, err := net.prove(ctx)
	if err != nil {
		return err
	}
	report, layers := r.report, net.terms(estimated)
	report.Layers, report.Contributions = net.layers, layers.contributions()
	report.Log10Phi, report.Log10Lipschitz = log10(layers.lnPhi()), log10(lnL)
	if net.residual {
		report.Log10PhiResidual = log10(layers.plusOne().lnPhi())
	}

	r.scale = scaleOf(r.session, r.Model)
	images, err := r.scale.extent(r.Train, r.BatchSize)
	if err != nil {
		return err
	}
	clean, err := r.margins(ctx, "clean", r.classifier, nil)
	if err != nil {
		return err
	}
	theorems := newPACBayes(net, r.Settings)
	report.Clean = clean.margins()
	report.Bounds.Standard = theorems.bound(r.statement(2, clean.train, attacks.Ball{Norm: attacks.L2}, images))
	report.Gamma = report.Bounds.Standard.Gamma
	report.Transfer = r.transfer(net, targets, images.frobenius)

	gamma, _ := sorted(clean.train).gamma(r.Gamma)
	if report.Measures, report.MeasureBounds, err = net.measures(ctx, initial, gamma, r.Train.Len()); err != nil {
		return err
	}

	var robust splits
	ball, bounded := attacks.Ball{Norm: attacks.L2}, true
	if attack != nil {
		if robust, err = r.robustBounds(ctx, attack, theorems, clean, images); err != nil {
			return err
		}
		ball, bounded = budgetOf(attack)
	}
	if r.unbounded = !(lnL < math.Inf(1)); bounded && !r.unbounded && !r.NoBracket {
		if report.Bracket, err = r.accuracyBounds(ctx, ball, lnL, clean, robust); err != nil {
			return err
		}
	}
	r.explain(net, targets)
	return nil
}

// networks folds the task's models, and estimates the norms of all but the initial one.
func (r *run) networks(ctx context.Context) (net, initial *network, targets []*network, err error) {
	if net, err = fold(r.session, r.Model, r.Convention); err != nil {
		return nil, nil, nil, err
	}
	if r.Initial != nil {
		if initial, err = fold(r.session, r.Model.With(r.Initial.Weights), r.Convention); err != nil {
			return nil, nil, nil, fault.In("the initial weights", err)
		}
	}
	for i, model := range r.Targets {
		target, err := fold(r.session, model, r.Convention)
		if err != nil {
			return nil, nil, nil, fault.In(fmt.Sprint("target ", i+1), err)
		}
		targets = append(targets, target)
	}
	for _, n := range append([]*network{net}, targets...) {
		if err := n.estimate(ctx); err != nil {
			return nil, nil, nil, err
		}
	}
	return net, initial, targets, nil
}

// split is the word for the theorems' images.
func (t Task) split() string {
	if t.OnTest {
		return "test"
	}
	return "training"
}

// checkLogits refuses to attack outputs that a sigmoid or a tanh has squashed. The theorems' margins are those outputs', which stall an attack.
func (r *run) checkLogits(attack attacks.Attack) error {
	if attack == nil {
		return nil
	}
	return r.Train.First(2).Each(r.session, 2, func(x, _ *torch.Tensor) error {
		if logit.FindLink(r.classifier, x, r.classifier(x.Clone())) != logit.Identity {
			return fault.Newf("it ends in a sigmoid or a tanh, whose outputs would stall the attack that finds its robust margins; export it up to its logits")
		}
		return nil
	})
}

func (r *run) pass(name string, f attacks.Classifier, attack attacks.Attack) eval.Pass {
	return eval.Pass{Name: name, Model: f, Attack: attack, BatchSize: r.BatchSize, Raw: true}
}

// margins returns the least margin that the attack sees of each image. The
// training images are shown to f, which is the model or a watch on it.
func (r *run) margins(ctx context.Context, name string, f attacks.Classifier, attack attacks.Attack) (splits, error) {
	train, err := r.pass(name+" "+r.split()+" margins", f, attack).Run(ctx, r.session, r.Train)
	if err != nil || r.Test == nil {
		return splits{train.LeastMargins, nil, train.Warnings()}, err
	}
	test, err := r.pass(name+" test margins", r.classifier, attack).Run(ctx, r.session, r.Test)
	return splits{train.LeastMargins, test.LeastMargins, train.Warnings()}, err
}

func (r *run) statement(theorem int, margins []float64, ball attacks.Ball, images extent) statement {
	return statement{
		theorem: theorem, margins: sorted(margins),
		norm: ball.Norm, b: images.largest[ball.Norm], box: r.scale.box(ball.Norm), eps: r.scale.budget(ball.Eps),
	}
}
