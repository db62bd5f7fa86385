package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
)

const (
	dataUsage   = "a data set's name or path `D`"
	resizeUsage = "bring the images to `N`×N"
	outputUsage = "which `OUTPUT` of a .pt2 or ONNX file is the logits: its name, or its position from 0 (default: the one named logits)"

	// runningGroup heads the last group, which the flags of a GPU join.
	runningGroup = "Running"
)

// selectionFlags pick the images that a model is measured on.
func selectionFlags(s *inputs.Selection, usualSplit string) []cli.Flag {
	return flags.Group("Images", slices.Concat([]cli.Flag{
		flags.Value("data", &s.Data, "", dataUsage),
		flags.Value("split", &s.Split, "", "`SPLIT`: train or test (default: "+usualSplit+")"),
		flags.Value("limit", &s.Limit, "positive", "use the first `N` images, or a seeded sample of data that is grouped by class"),
		flags.Value("resize", &s.Resize, "positive", resizeUsage+" (default: as the model was made)"),
	}, resizingFlags(&s.Resizing), labelFlags(&s.Labels), []cli.Flag{
		flags.Toggle("trust-labels", &s.TrustLabels, "take the labels as they are, even if the model shows them to be shifted or permuted"),
	})...)
}

// readingFlags settle what a model's file leaves open.
func readingFlags(r *inputs.ModelOptions) []cli.Flag {
	return flags.Group("Model files",
		flags.Value("normalization", &r.InputNormalization, "", "the `NAME` of the normalisation that a .pt2, ONNX or TorchScript file expects, as in import; none insists on [0,1]"),
		flags.Value("output", &r.Output, "", outputUsage),
	)
}

func resizingFlags(r *data.Resizing) []cli.Flag {
	return []cli.Flag{
		flags.Value("crop", &r.Crop, "positive", "keep the centre `N`×N; --resize is then of the short side, as in --resize 256 --crop 224"),
		flags.Value("interpolation", &r.Interpolation, "", "the `FILTER` that resizes: bilinear or bicubic (default: the model's, or bilinear)"),
	}
}

// printPreprocessing says what was done to the images, if anything.
func printPreprocessing(w io.Writer, p data.Preprocessing) {
	if p != (data.Preprocessing{}) {
		fmt.Fprintf(w, "images are %v\n", p)
	}
}

func labelFlags(l *data.Labels) []cli.Flag {
	return []cli.Flag{
		flags.Value("class-order", &l.ClassOrder, "", "the `ORDER` of class folders: alphabetical, as in torchvision; numeric, with 2 before 10; or imagenet, for WordNet IDs"),
		flags.Value("label-offset", &l.LabelOffset, "", "add `N` to every label: 1 where the model's class 0 is a background"),
	}
}

// computeFlags are those of every command that runs a network.
func computeFlags(seed, batchSize *int, precision *jobs.Precision) []cli.Flag {
	return flags.Group(runningGroup,
		flags.Value("seed", seed, "natural", "seed `N` of every random choice (default: 0)"),
		flags.Value("batch-size", batchSize, "positive", "`N` images at a time (default: 128)"),
		flags.Device(),
		flags.Value("precision", precision, "", "`P`: auto, fp32 or bf16; auto is bf16 only in training, on hardware that has it"),
		flags.JSON(),
	)
}
