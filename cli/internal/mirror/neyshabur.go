package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// neyshabur is a command line of bneyshabur/generalization-bounds.
type neyshabur struct {
	request
	datadir, dataset, model string
	recipe                  train.Settings
}

func neyshaburCommand() *cli.Command {
	n := neyshabur{
		datadir: "datasets", dataset: "CIFAR10", model: "vgg",
		recipe: train.Settings{Epochs: 1000, StopLoss: 0.01, BatchSize: 64, Optimizer: "sgd", LR: 0.01, Momentum: new(0.9)},
	}
	return &cli.Command{
		Name:  "neyshabur",
		Usage: "standard training and norm measures, as main.py of bneyshabur/generalization-bounds",
		Description: `Examples:
   advgap mirror neyshabur --dataset MNIST --model fc
   advgap mirror neyshabur --dataset CIFAR100 --dry-run > study.yaml`,
		Flags: n.flags(
			flags.Toggle("no-cuda", nil, "train on the CPU"),
			flags.Value("datadir", &n.datadir, "", "torchvision's root `DIR` (default: datasets)"),
			flags.Value("dataset", &n.dataset, "", "`NAME`: MNIST, CIFAR10, CIFAR100 or SVHN (default: CIFAR10)"),
			flags.Value("model", &n.model, "", "`M`: fc or vgg (default: vgg)"),
			flags.Value("epochs", &n.recipe.Epochs, "positive", "at most `N` epochs (default: 1000)"),
			flags.Value("stopcond", &n.recipe.StopLoss, "natural", "end once an epoch's mean loss is below `L` (default: 0.01)"),
			flags.Value("batchsize", &n.recipe.BatchSize, "positive", "`N` images a step (default: 64)"),
			flags.Value("learningrate", &n.recipe.LR, "positive", "SGD's constant rate `R` (default: 0.01)"),
			flags.Value("momentum", &n.recipe.Momentum, "natural", "SGD's momentum `M` (default: 0.9)")),
		Action: func(c *cli.Context) error {
			on, err := flags.ChosenDevice(c)
			switch err := cmp.Or(flags.Expect(c), err); {
			case err != nil:
				return err
			case c.IsSet("data") && c.IsSet("datadir"):
				return fault.Newf("--data and --datadir both say where the data is; give one")
			case c.Bool("no-cuda") && c.IsSet("device") && on != torch.CPU:
				return fault.Newf("--no-cuda and --device %s disagree; give one", c.String("device"))
			case c.Bool("no-cuda"):
				on = torch.CPU
			}
			study, err := n.translate()
			if err != nil {
				return err
			}
			if set := &study.Data[0]; n.data == "" {
				if set.Path = findInRoot(c.Context, n.datadir, set.Name); set.Path == "" && c.IsSet("datadir") {
					progress.Printf(c.Context, "no %s can be read in %s, so advgap's own copy is used, and downloaded if need be", n.dataset, n.datadir)
				}
			}
			return n.run(c, study, on, n)
		},
	}
}

func (n neyshabur) translate() (*experiments.Study, error) {
	dataset, badData := names.Find("data set", n.dataset, []string{"mnist", "cifar10", "cifar100", "svhn"})
	model, badModel := names.Find("model", n.model, []string{"fc", "vgg"})
	network := experiments.Network{
		Spec:          models.Spec{Arch: map[string]string{"fc": "mlp", "vgg": "vgg-neyshabur"}[model]},
		Normalization: models.Normalization{Mean: []float64{0.485, 0.456, 0.406}, Std: []float64{0.229, 0.224, 0.225}},
	}
	if dataset == "mnist" {
		network.Normalization = models.Normalization{Mean: []float64{0.131}, Std: []float64{0.289}}
	}
	study := n.study("neyshabur-"+dataset+"-"+model, dataset, network)
	study.Training = n.recipe
	_, badRecipe := n.recipe.Resolve()
	return study, cmp.Or(fault.In("--dataset", badData), fault.In("--model", badModel), badRecipe)
}

// findInRoot returns the path of a named data set in a torchvision root, or "".
func findInRoot(ctx context.Context, root, name string) string {
	for _, place := range map[string][]string{
		"mnist":    {"MNIST/raw", "raw", "train-images-idx3-ubyte", "train-images-idx3-ubyte.gz"},
		"cifar10":  {"cifar-10-batches-py", "cifar-10-python.tar.gz"},
		"cifar100": {"cifar-100-python", "cifar-100-python.tar.gz"},
		"svhn":     {"train_32x32.mat"},
	}[name] {
		if _, err := os.Stat(filepath.Join(root, place)); err == nil {
			return filepath.Join(root, place)
		}
	}
	if set, err := data.Open(progress.To(ctx, io.Discard), root, data.Options{Stream: true}); err == nil && set.Name == name {
		return root
	}
	return ""
}

func (neyshabur) printEpoch(w io.Writer, e train.Epoch, epochs int) {
	fmt.Fprintf(w, "Epoch: %d/%d\t Training loss: %.3f\t Training error: %.3f", e.Epoch, epochs, e.Loss, 1-e.Accuracy)
	if e.ValidationAccuracy != nil {
		fmt.Fprintf(w, "\t Validation error: %.3f", 1-*e.ValidationAccuracy)
	}
	fmt.Fprintln(w)
}

// The original's labels, by the names of [bounds.Report]'s measures and bounds.
var (
	measureLabels = map[string]string{
		"l1_inf": "L_{1,inf} norm", "frobenius": "Frobenius norm", "l3_1.5": "L_{3,1.5} norm",
		"spectral": "Spectral norm", "schatten_1.5": "L_1.5 operator norm", "trace": "Trace norm",
		"path_1": "L1_path norm", "path_1.5": "L1.5_path norm", "path_2": "L2_path norm",
	}
	boundLabels = map[string]string{
		"l1_inf":             "L1_max Bound (Bartlett and Mendelson 2002)",
		"frobenius":          "Frobenius Bound (Neyshabur et al. 2015)",
		"l3_1.5":             "L_{3,1.5} Bound (Neyshabur et al. 2015)",
		"spectral_l2_1":      "Spec_L_{2,1} Bound (Bartlett et al. 2017)",
		"spectral_frobenius": "Spec_Fro Bound (Neyshabur et al. 2018)",
	}
)

func (neyshabur) printFinal(w io.Writer, trained *results.Substitute) {
	r := trained.Bounds
	fmt.Fprintf(w, "\nFinal: Training loss: %.3f\t Training margin %.3f\t Training error: %.3f\t Validation error: %.3f\n",
		*trained.TrainLoss, r.Clean.Train.Percentiles[5], 1-*trained.TrainAccuracy.Value(), 1-*trained.TestAccuracy.Value())
	if r.Bounds.Standard.GammaRule == bounds.MedianGamma {
		fmt.Fprintf(w, "That margin is not positive, so the measures are over the median of the positive margins, %s.\n", table.Digits("", r.Gamma, 4))
	}
	fmt.Fprintln(w, "\n###### Measures")
	for _, m := range r.Measures {
		fmt.Fprintf(w, "%-25s:%s\n", measureLabels[m.Name], table.Power("", m.Log10))
	}
	fmt.Fprintln(w, "\n###### Generalization Bounds")
	for _, m := range r.MeasureBounds {
		fmt.Fprintf(w, "%-45s:%s\n", boundLabels[m.Name], table.Power("", m.Log10))
	}
}
