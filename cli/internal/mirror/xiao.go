package mirror

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// xiao is a command line of JiancongXiao/Adversarial-Rademacher-Complexity.
type xiao struct {
	request
	netType, dataset      string
	depth, widen, samples int
	dropout               float64
	mixture, standard     bool
	recipe                train.Settings
	attack                attacks.Settings
}

func xiaoCommand() *cli.Command {
	x := xiao{
		netType: "vggnet", dataset: "cifar10", depth: 19, widen: 10, samples: 50000,
		attack: attacks.Settings{Name: "pgd", Norm: attacks.Linf, Steps: 20, StepSize: &attacks.Size{Value: 2. / 255}},
		recipe: train.Settings{
			Epochs: 200, BatchSize: 128, Optimizer: "sgd", LR: 0.1, Momentum: new(0.9), WeightDecay: 5e-4,
			Schedule: "step", Milestones: []int{60, 120, 160}, Decay: 0.2, Augment: true,
		},
	}
	return &cli.Command{
		Name:  "xiao",
		Usage: "adversarial training and margins, as adv_main.py of JiancongXiao/Adversarial-Rademacher-Complexity",
		Description: `The original has no flag for its 200 epochs; --set training.epochs=N changes them.

Examples:
   advgap mirror xiao --net_type vggnet --depth 16 --nosamples 10000
   advgap mirror xiao --std --dataset cifar100 --dry-run > study.yaml`,
		Flags: x.flags(
			flags.Value("lr", &x.recipe.LR, "positive", "SGD's first rate `R` (default: 0.1)"),
			flags.Value("net_type", &x.netType, "", "`N`: lenet, vggnet, resnet or wide-resnet (default: vggnet)"),
			flags.Value("depth", &x.depth, "positive", "the network's depth `D` (default: 19)"),
			flags.Value("widen_factor", &x.widen, "positive", "wide-resnet's widening `K` (default: 10)"),
			flags.Value("dropout", &x.dropout, "natural", "wide-resnet's dropout `P` (default: 0)"),
			flags.Value("dataset", &x.dataset, "", "`NAME`: cifar10 or cifar100 (default: cifar10)"),
			&cli.BoolFlag{Name: "resume", Aliases: []string{"r"}, Usage: "insist on saved work to resume from", DisableDefaultText: true},
			&cli.BoolFlag{Name: "testOnly", Aliases: []string{"t"}, Usage: "print the saved model's test accuracy", DisableDefaultText: true},
			flags.Value("epsilon", &x.attack.Eps, "", "the attack's budget `E` (default: 8/255, and 0.25 in l2)"),
			flags.Value("no_dim", new(int), "", "`N` does nothing, as in the original"),
			flags.Toggle("manifold", nil, "does nothing, as in the original"),
			flags.Value("PGD_steps", &x.attack.Steps, "positive", "`N` steps of the attack (default: 20)"),
			flags.Value("PGD_stepsize", &x.attack.StepSize, "", "each of size `S` (default: 2/255)"),
			flags.Toggle("mixture", &x.mixture, "train on the mean of the clean and the adversarial loss"),
			flags.Toggle("std", &x.standard, "train on clean images; the attack then only measures"),
			flags.Value("attack", &x.attack.Norm, "", "`NORM`: linf or l2 (default: linf)"),
			flags.Value("weight_decay", &x.recipe.WeightDecay, "natural", "the L2 penalty `D` (default: 5e-4)"),
			flags.Value("nosamples", &x.samples, "positive", "`N` training images, equally many of each class (default: 50000)")),
		Action: func(c *cli.Context) error {
			on, err := flags.ChosenDevice(c)
			if err := cmp.Or(flags.Expect(c), err); err != nil {
				return err
			}
			study, err := x.translate()
			if err != nil {
				return err
			}
			if c.Bool("testOnly") {
				return x.testOnly(c, study, on)
			}
			if c.Bool("resume") {
				if err := x.checkSaved(c, study); err != nil {
					return err
				}
			}
			x.noteIdleFlags(c)
			return x.run(c, study, on, x)
		},
	}
}

func (x *xiao) translate() (*experiments.Study, error) {
	dataset, badData := names.Find("data set", x.dataset, []string{"cifar10", "cifar100"})
	spec, badNetwork := x.network()
	if x.attack.Norm == attacks.L1 {
		return nil, fault.Newf("--attack: the original takes linf or l2")
	}
	x.attack.Eps = cmp.Or(x.attack.Eps, &attacks.Size{Value: map[attacks.Norm]float64{attacks.Linf: 8. / 255, attacks.L2: 0.25}[x.attack.Norm]})
	if err := cmp.Or(fault.In("--dataset", badData), badNetwork, x.attack.Validate()); err != nil {
		return nil, err
	}
	classes := map[string]int{"cifar10": 10, "cifar100": 100}[dataset]
	if x.samples < classes {
		return nil, fault.Newf("--nosamples %d leaves no image for each of the %d classes", x.samples, classes)
	}
	training := "adv"
	if x.standard {
		training = "std"
	}
	name := fmt.Sprintf("xiao-%s-%s-%s", training, dataset, strings.TrimSuffix(spec.Arch, "-xiao"))
	study := x.study(name, dataset, experiments.Network{Spec: spec, Normalization: models.Normalization{Mean: []float64{0}, Std: []float64{1}}})
	study.Images.Train, study.Training = x.samples/classes*classes, x.recipe
	study.Images.Validation = 1000 // only the training curves need them
	if x.standard {
		study.Bounds.Attack = (*experiments.EvalAttack)(&x.attack)
		return study, nil
	}
	study.Attacks, study.Training.PredictedLabels = []attacks.Settings{x.attack}, true
	if x.mixture {
		study.Training.Objective = "mixture"
	}
	return study, nil
}

func (x *xiao) network() (spec models.Spec, err error) {
	if x.netType, err = names.Find("network", x.netType, []string{"lenet", "vggnet", "resnet", "wide-resnet"}); err != nil {
		return spec, fault.In("--net_type", err)
	}
	if depths := map[string][]int{"vggnet": {11, 13, 16, 19}, "resnet": {18, 34, 50, 101, 152}}[x.netType]; depths != nil && !slices.Contains(depths, x.depth) {
		return spec, fault.Newf("%s has no depth %d; give --depth one of %v", x.netType, x.depth, depths)
	}
	spec = models.Spec{Init: models.KaimingInit, Arch: map[string]string{
		"lenet": "lenet", "vggnet": fmt.Sprintf("vgg%d-xiao", x.depth), "resnet": fmt.Sprintf("resnet%d-xiao", x.depth),
		"wide-resnet": fmt.Sprintf("wrn-%d-%d-xiao", x.depth, x.widen),
	}[x.netType]}
	if x.netType == "wide-resnet" && x.dropout > 0 {
		spec.Dropout = &x.dropout
	}
	_, err = spec.Resolve()
	return spec, fault.In("--depth, --widen_factor or --dropout", err)
}

func (x *xiao) noteIdleFlags(c *cli.Context) {
	noteIdle(c, "", "no_dim", "manifold")
	if x.netType != "wide-resnet" {
		noteIdle(c, " for "+x.netType, "widen_factor", "dropout")
	}
	if x.netType == "lenet" {
		noteIdle(c, " for lenet", "depth")
	}
	if x.standard {
		noteIdle(c, " with --std", "mixture")
	}
}

// checkSaved refuses to begin anew where the user means to resume.
func (x *xiao) checkSaved(c *cli.Context, study *experiments.Study) error {
	planned, _, err := x.plan(c.Context, study)
	if err != nil {
		return err
	}
	stored, err := results.Read(planned)
	if err == nil && stored.Substitutes[0].Training == nil {
		err = fault.Newf("--resume: %s holds no training with these flags; give the flags that it began with, or leave out --resume", planned.Dir)
	}
	return err
}

// testOnly scores the model that was last trained in the study's folder.
func (x *xiao) testOnly(c *cli.Context, study *experiments.Study, on torch.Device) error {
	if x.dryRun || x.assignments != nil || c.IsSet("seed") {
		return fault.Newf("--testOnly runs no study, so it takes no --dry-run, --set or --seed")
	}
	dir := x.folder(study)
	untrained := fault.Newf("--testOnly: %s holds no finished model; train one first, or name its folder with --out", dir)
	planned, err := run.Open(dir)
	if err != nil {
		return untrained
	}
	stored, err := results.Read(planned)
	switch {
	case err != nil:
		return err
	case stored.Study.Name != study.Name:
		return fault.Newf("--testOnly: %s holds %s, and the flags name %s; give the --dataset, network and --std that it was trained with", dir, stored.Study.Name, study.Name)
	case stored.Substitutes[0].Model == "":
		return untrained
	}
	x.noteIdleFlags(c)
	noteIdle(c, " with --testOnly", "lr", "resume", "epsilon", "PGD_steps", "PGD_stepsize", "mixture", "attack", "weight_decay", "nosamples")
	set := stored.Study.Data[0]
	scored, err := results.Compute(c.Context, on, plan.Evaluation{
		Sources: [][]string{{stored.Substitutes[0].Model}}, Attacks: []attacks.Settings{{}}, Selection: inputs.Selection{Data: cmp.Or(x.data, set.Source())},
	})
	if err == nil {
		printTestResult(c.App.Writer, *scored.Substitutes[0].Evaluated.Accuracy)
	}
	return err
}

func printTestResult(w io.Writer, accuracy float64) {
	fmt.Fprintf(w, "| Test Result\tAcc@1: %s\n", table.Percent("", &accuracy))
}

func (xiao) printEpoch(w io.Writer, e train.Epoch, epochs int) {
	fmt.Fprintf(w, "| Epoch [%3d/%3d] LR=%.4f\tLoss: %.4f Acc@1: %.3f%%\tTime: %.0fs\n", e.Epoch, epochs, e.LR, e.Loss, 100*e.Accuracy, e.Seconds)
}

func (xiao) printFinal(w io.Writer, trained *results.Substitute) {
	clean, robust := trained.Bounds.Clean, trained.Bounds.Robust
	printTestResult(w, clean.Test.Accuracy)
	margins := clean.Train.Percentiles
	fmt.Fprintf(w, "training error:%.4f, margin1:%.4f, margin3:%.4f, margin5:%.4f\n", 1-clean.Train.Accuracy, margins[1], margins[3], margins[5])
	if robust != nil {
		fmt.Fprintf(w, "robust training error:%.4f, robust test error:%.4f\n", 1-robust.Train.Accuracy, 1-robust.Test.Accuracy)
	}
}
