package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

func trainCommand() *cli.Command {
	t := plan.Training{Network: experiments.Network{Training: &train.Settings{}}}
	var dir string
	return &cli.Command{
		Name:  "train",
		Usage: "train one model, on clean or adversarial images",
		Description: `Writes DIR/model.safetensors. If it is interrupted, the same command resumes;
so it does from a finished run, given more --epochs.
Networks: ` + strings.Join(models.Names(), ", ") + `.

Examples:
   advgap train --arch mlp --data fashion-mnist-sample --epochs 5 --out runs/mlp
   advgap train --arch vgg11 --width 0.25 --data mnist --resize 32 --epochs 3 --out runs/vgg
   advgap train --arch alexnet --data cifar10 --attack pgd --eps 5% --beta 1 --out runs/clipped`,
		Flags: flags.Arrange("arch data out epochs attack norm eps beta",
			networkFlags(&t.Network),
			flags.Group("Images", slices.Concat([]cli.Flag{
				flags.Value("data", &t.Data, "", dataUsage),
				flags.Value("limit", &t.Limit, "positive", "use the first `N` training images, or a seeded sample of data that is grouped by class"),
				flags.Value("resize", &t.Resize, "positive", resizeUsage+"; the model remembers it"),
			}, resizingFlags(&t.Resizing), labelFlags(&t.Labels), []cli.Flag{
				flags.Value("extra-data", &t.Network.ExtraData, "", "mix the images of the data set `D` into each batch, at --extra-share"),
				flags.Value("extra-share", &t.Network.Training.ExtraShare, "positive", "the `SHARE` of each batch that --extra-data gives, such as 0.7"),
			})...),
			optimizerFlags(t.Network.Training),
			regulariserFlags(&t),
			objectiveFlags(t.Network.Training),
			flags.Group("Fine-tuning",
				flags.Value("start", &t.Network.Start, "", "train this `MODEL` further, in place of --arch"),
				flags.Toggle("new-head", &t.Network.NewHead, "replace the last layer of --start by an untrained one for the data's classes"),
				flags.Value("freeze", &t.Network.Training.Freeze, "", "leave this `LIST` of modules as it is, such as conv1,layer1; or all-but-head"),
			),
			readingFlags(&t.Network.ModelOptions),
			attackFlags(&t.Attack),
			flags.Group(runningGroup,
				flags.Value("out", &dir, "", "the folder `DIR` to write"),
				flags.Toggle("overwrite", &t.Overwrite, "replace a model in DIR that was trained with other settings"),
			),
			computeFlags(&t.Seed, &t.Network.Training.BatchSize, &t.Precision)),
		Action: flags.Expecting("data out", func(c *cli.Context) error {
			if c.IsSet("arch") == c.IsSet("start") {
				return fault.Newf("train needs either --arch or --start; %s", flags.Usage(c.Command))
			}
			for _, name := range c.LocalFlagNames() {
				t.Network.Training.Given(strings.ReplaceAll(name, "-", "_"))
			}
			on, err := flags.ChosenDevice(c)
			if err != nil {
				return err
			}
			if err := run.Train(c.Context, on, t, dir); err != nil {
				return err
			}
			trained, err := results.ReadTrained(dir)
			if err != nil {
				return err
			}
			return show(c, trained, func(w io.Writer) { printTrained(w, trained) })
		}),
	}
}

var activationUsage = "the activation `F`: " + strings.Join(graph.Activations(), ", ") + ", or leaky_relu:SLOPE"

func networkFlags(n *experiments.Network) []cli.Flag {
	return flags.Group("Network",
		flags.Value("arch", &n.Arch, "", "the network `A`: a name, or an architecture file, FILE.yaml"),
		flags.Value("width", &n.Width, "positive", "multiply the channels and hidden units by `W`"),
		flags.Value("channels", &n.Channels, "positive", "each stage's channels, as a `LIST` such as 32,64"),
		flags.Value("hidden", &n.Hidden, "positive", "each hidden linear layer's units, as a `LIST`"),
		flags.Value("activation", &n.Activation, "", activationUsage+" (default: relu)"),
		flags.Value("dropout", &n.Dropout, "natural", "dropout with probability `P`"),
		flags.Value("batch-norm", &n.BatchNorm, "", "`true|false`: with or without batch norm"),
		flags.Value("bias", &n.Bias, "", "`true|false`: with or without biases"),
		flags.Value("lrn", &n.LRN, "", "`true|false`: AlexNet with or without response normalisation"),
		flags.Value("frequencies", &n.Frequencies, "positive", "lip-mlp keeps the lowest `N` frequencies along each axis"),
		flags.Value("border", &n.Border, "natural", "lip-mlp ignores `N` pixels on each side of an image (default: 0)"),
		flags.Value("cpl", &n.CPL, "positive", "the hidden units of the CPLs before each linear layer of lip-mlp and lip-conv, as a `LIST`"),
		flags.Value("init", &n.Init, "", "the initial weights' `RULE`: pytorch, xavier, kaiming or ibp"),
		flags.Value("mean", &n.Mean, "", "normalise by these means, a `LIST` (default: the training set's)"),
		flags.Value("std", &n.Std, "positive", "and by these standard deviations, a `LIST`"),
	)
}

func optimizerFlags(r *train.Settings) []cli.Flag {
	return flags.Group("Optimiser",
		flags.Value("epochs", &r.Epochs, "positive", "`N` epochs (default: 100)"),
		flags.Value("optimizer", &r.Optimizer, "", "`O`: adam, adamw, sgd or muon (default: adam)"),
		flags.Value("lr", &r.LR, "positive", "the learning rate `R` (default: 0.001 for adam, 0.1 for sgd, 0.02 for muon)"),
		flags.Value("momentum", &r.Momentum, "natural", "sgd's momentum `M` (default: 0.9)"),
		flags.Value("weight-decay", &r.WeightDecay, "natural", "the L2 penalty `D`, or the decoupled decay of adamw and muon (default: 0.01 for adamw, or else 0)"),
		flags.Value("schedule", &r.Schedule, "", "`S`: constant, step or cosine (default: constant)"),
		flags.Value("milestones", &r.Milestones, "positive", "the epochs after which step lowers the rate, a `LIST` (default: 1/2 and 3/4 of the way)"),
		flags.Value("decay", &r.Decay, "positive", "the `FACTOR` at each milestone (default: 0.1)"),
		flags.Value("lr-warmup", &r.LRWarmup, "natural", "raise the learning rate from zero over the first `N` epochs"),
		flags.Value("stop-loss", &r.StopLoss, "natural", "end once an epoch's mean loss is below `L`"),
	)
}

func regulariserFlags(t *plan.Training) []cli.Flag {
	r := t.Network.Training
	return flags.Group("Regularisers", append([]cli.Flag{
		flags.Value("beta", &t.Beta, "", "clip each layer's operator norm at `B`, or with --start at a share of its own, such as 80% (default: inf)"),
		flags.Toggle("clip-kernel", &t.ClipKernel, "clip the flattened kernel's norm instead, as PyTorch measures it"),
		flags.Toggle("early-stop", &t.EarlyStop, "validate on a tenth of the images, and keep the best epoch"),
		flags.Toggle("augment", &r.Augment, "crop and flip the images at random"),
	}, flags.Options(train.Options(), &r.Options)...)...)
}

func objectiveFlags(r *train.Settings) []cli.Flag {
	objectives := lists.Each(train.Objectives(), func(o train.Objective) string { return described(o.Name, o.Usage) })
	return flags.Group("Adversarial and certified training",
		flags.Value("objective", &r.Objective, "", "the loss `O`: "+strings.Join(objectives, ", ")+" (default: plain)"),
		flags.Toggle("predicted-labels", &r.PredictedLabels, "attack the model's predictions, not the true labels"),
		flags.Value("eps-warmup", &r.EpsWarmup, "natural", "raise eps from zero over the first `N` epochs"),
	)
}

func printTrained(w io.Writer, t *results.Trained) {
	kept := t.History[len(t.History)-1]
	fmt.Fprintf(w, "model\t%s\n", t.Model)
	fmt.Fprintf(w, "trained\t%s on %d images, in %s\n", number.Counted(kept.Epoch, "epoch"), t.Images, t.Precision)
	if t.Best.Epoch > 0 {
		kept = t.History[t.Best.Epoch-1]
		fmt.Fprintf(w, "stopped early\tat epoch %d, validation accuracy %s\n", kept.Epoch, percent(kept.ValidationAccuracy))
	}
	fmt.Fprintf(w, "in that epoch\tloss %.4f, accuracy %s\n", kept.Loss, percent(&kept.Accuracy))
	if test := t.Test; test != nil {
		fmt.Fprintf(w, "test accuracy\t%s of %d images", percent(&test.Accuracy), test.Images)
		if test.RobustAccuracy != nil {
			fmt.Fprintf(w, "; under the attack, %s of %d", percent(test.RobustAccuracy), test.AttackedImages)
			if t.CollapsedAt > 0 && kept.PGDAccuracy != nil { // It has learnt to resist its one step, and nothing stronger.
				fmt.Fprintf(w, ", but only %s under PGD", percent(kept.PGDAccuracy))
			}
		}
		fmt.Fprintln(w)
	}
}
