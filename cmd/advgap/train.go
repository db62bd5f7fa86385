package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

func trainCommand() *cli.Command {
	t := experiments.Training{Network: experiments.Network{Training: &train.Settings{}}}
	var dir string
	return &cli.Command{
		Name:  "train",
		Usage: "train one model, on clean or adversarial images",
		Description: `Writes DIR/model.safetensors. If it is interrupted, the same command carries on.
Networks: ` + strings.Join(models.Names(), ", ") + `.

Examples:
   advgap train --arch mlp --data fashion-mnist-sample --epochs 5 --out runs/mlp
   advgap train --arch vgg11 --width 0.25 --data mnist --resize 32 --epochs 3 --out runs/vgg
   advgap train --arch alexnet --data cifar10 --attack pgd --eps 5% --beta 1 --out runs/clipped`,
		Flags: slices.Concat(
			networkFlags(&t.Network),
			[]cli.Flag{
				value("data", &t.Data, "", dataUsage),
				value("limit", &t.Limit, "positive", "use the first `N` training images"),
				value("resize", &t.Resize, "positive", resizeUsage+"; the model remembers it"),
				value("out", &dir, "", "the folder `DIR` to write"),
				toggle("overwrite", &t.Overwrite, "replace a model in DIR that was trained with other settings"),
				value("beta", &t.Beta, "", "clip each layer's operator norm at `B` (default: inf)"),
				toggle("clip-kernel", &t.ClipKernel, "clip the flattened kernel's norm instead, as PyTorch measures it"),
				toggle("early-stop", &t.EarlyStop, "validate on a tenth of the images, and keep the best epoch"),
			},
			labelFlags(&t.Labels),
			recipeFlags(t.Network.Training),
			attackFlags(&t.Attack),
			computeFlags(&t.Seed, &t.Network.Training.BatchSize, &t.Precision)),
		Action: func(c *cli.Context) error {
			if err := expect(c, "data", "out"); err != nil {
				return err
			}
			if c.IsSet("arch") == c.IsSet("start") {
				return fault.Newf("train needs either --arch or --start; %s", usage(c.Command))
			}
			on, err := device(c)
			if err != nil {
				return err
			}
			doubtNorm(c)
			trained, err := t.Run(c.Context, on, dir)
			if err != nil {
				return err
			}
			return show(c, trained, func(w io.Writer) { printTrained(w, trained) })
		},
	}
}

const activationUsage = "the activation `F`: relu, elu, tanh, silu, gelu, sigmoid, leaky_relu, or leaky_relu:SLOPE"

func networkFlags(n *experiments.Network) []cli.Flag {
	return []cli.Flag{
		value("arch", &n.Arch, "", "the network `A`: a name, or a declaration's FILE.yaml"),
		value("start", &n.Start, "", "train this `MODEL` further, in place of --arch"),
		value("width", &n.Width, "positive", "multiply the channels and hidden units by `W`"),
		value("channels", &n.Channels, "positive", "each stage's channels, as a `LIST` such as 32,64"),
		value("hidden", &n.Hidden, "positive", "each hidden linear layer's units, as a `LIST`"),
		value("activation", &n.Activation, "", activationUsage+" (default: relu)"),
		value("dropout", &n.Dropout, "natural", "dropout with probability `P`"),
		value("batch-norm", &n.BatchNorm, "", "`true|false`: with or without batch norm"),
		value("bias", &n.Bias, "", "`true|false`: with or without biases"),
		value("lrn", &n.LRN, "", "`true|false`: AlexNet with or without response normalisation"),
		value("init", &n.Init, "", "the initial weights' `RULE`: pytorch, xavier or kaiming"),
		value("mean", &n.Mean, "", "normalise by these means, a `LIST` (default: the training set's)"),
		value("std", &n.Std, "positive", "and by these deviations, a `LIST`"),
	}
}

func recipeFlags(r *train.Settings) []cli.Flag {
	return []cli.Flag{
		value("epochs", &r.Epochs, "positive", "`N` epochs (default: 100)"),
		value("optimizer", &r.Optimizer, "", "`O`: adam or sgd (default: adam)"),
		value("lr", &r.LR, "positive", "the learning rate `R` (default: 0.001 for adam, 0.1 for sgd)"),
		value("momentum", &r.Momentum, "natural", "sgd's momentum `M` (default: 0.9)"),
		value("weight-decay", &r.WeightDecay, "natural", "the L2 penalty `D`"),
		value("schedule", &r.Schedule, "", "`S`: constant, step or cosine (default: constant)"),
		value("milestones", &r.Milestones, "positive", "the epochs after which step lowers the rate, a `LIST` (default: 1/2 and 3/4 of the way)"),
		value("decay", &r.Decay, "positive", "the `FACTOR` at each milestone (default: 0.1)"),
		value("stop-loss", &r.StopLoss, "natural", "end once an epoch's mean loss is below `L`"),
		toggle("augment", &r.Augment, "crop and flip the images at random"),
		value("objective", &r.Objective, "", "under an attack, `O`: plain (attacked images alone), mixture (and clean ones) or trades (default: plain)"),
		value("trades-weight", &r.TradesWeight, "positive", "the weight `W` of trades' KL term (default: 6)"),
		toggle("predicted-labels", &r.PredictedLabels, "attack the model's predictions, not the true labels"),
		value("eps-warmup", &r.EpsWarmup, "natural", "raise eps from zero over the first `N` epochs"),
	}
}

func printTrained(w io.Writer, t *experiments.Trained) {
	kept := t.History[len(t.History)-1]
	fmt.Fprintf(w, "model\t%s\n", t.Model)
	fmt.Fprintf(w, "trained\t%s on %d images, in %s\n", number.Counted(kept.Epoch, "epoch"), t.Images, t.Precision)
	if t.Best.Epoch > 0 {
		kept = t.History[t.Best.Epoch-1]
		fmt.Fprintf(w, "stopped early\tat epoch %d, validation accuracy %s\n", kept.Epoch, percent(kept.ValidationAccuracy))
	}
	fmt.Fprintf(w, "in that epoch\tloss %.4f, accuracy %s\n", kept.Loss, percent(&kept.Accuracy))
}
