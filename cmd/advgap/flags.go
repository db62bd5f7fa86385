package main

import (
	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/yamlx"
)

// value is a flag that is read into *target just as a study's key would be.
// rule is "", "positive" or "natural". A `WORD` in usage names the value in the help.
func value[T any](name string, target *T, rule, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, text string) error {
		if text == "" {
			return fault.Newf("--%s needs a value", name)
		}
		return fault.In("--"+name, yamlx.DecodeText(text, target, rule))
	}}
}

// toggle is a flag with no value.
func toggle(name string, target *bool, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: target, DisableDefaultText: true}
}

// list is a flag that may be given several times.
func list(name string, target *[]string, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true, Action: func(_ *cli.Context, values []string) error {
		*target = values
		return nil
	}}
}

// values is [value] for a list that may be given with commas, or piece by piece.
func values[T any](name string, target *[]T, rule, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, texts []string) error {
		for _, text := range texts {
			var more []T
			if text == "" {
				return fault.Newf("--%s needs a value", name)
			} else if err := yamlx.DecodeText(text, &more, rule); err != nil {
				return fault.In("--"+name, err)
			}
			*target = append(*target, more...)
		}
		return nil
	}}
}

func jsonFlag() cli.Flag { return toggle("json", nil, "print the result as one JSON object") }

const (
	dataUsage   = "a data set's name or path `D`"
	resizeUsage = "bring the images to `N`×N"
)

// selectionFlags pick the images that a model is measured on.
func selectionFlags(s *experiments.Selection, usualSplit string) []cli.Flag {
	return append([]cli.Flag{
		value("data", &s.Data, "", dataUsage),
		value("split", &s.Split, "", "`SPLIT`: train or test (default: "+usualSplit+")"),
		value("limit", &s.Limit, "positive", "use the first `N` images"),
		value("resize", &s.Resize, "positive", resizeUsage+" (default: as the model was made)"),
	}, labelFlags(&s.Labels)...)
}

func labelFlags(l *data.Labels) []cli.Flag {
	return []cli.Flag{
		value("class-order", &l.ClassOrder, "", "the `ORDER` of class folders: alphabetical, as in torchvision, or numeric, with 2 before 10"),
		value("label-offset", &l.LabelOffset, "", "add `N` to every label: 1 where the model's class 0 is a background"),
	}
}

// computeFlags are those of every command that runs a network.
func computeFlags(seed, batchSize *int, precision *experiments.Precision) []cli.Flag {
	return []cli.Flag{
		value("seed", seed, "natural", "seed `N` of every random choice (default: 0)"),
		value("batch-size", batchSize, "positive", "`N` images at a time (default: 128)"),
		deviceFlag(),
		value("precision", precision, "", "`P`: auto, fp32 or bf16; auto is bf16 only in training, on hardware that has it"),
		jsonFlag(),
	}
}
