package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/table"
)

func dataCommand() *cli.Command {
	return &cli.Command{
		Name:        "data",
		Usage:       "list, fetch and describe data sets",
		Description: "docs/data.md describes the formats that --data reads.",
		Subcommands: []*cli.Command{listDataCommand(), fetchDataCommand(), describeDataCommand()},
	}
}

func listDataCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "show the data sets that have names, and which are downloaded",
		Description: `Examples:
   advgap data list
   ADVGAP_CACHE=/scratch/data advgap data list --json`,
		Flags:  []cli.Flag{flags.JSON()},
		Action: flags.Expecting("", func(c *cli.Context) error { return showCached(c, datasets.Names()) }),
	}
}

func fetchDataCommand() *cli.Command {
	return &cli.Command{
		Name:      "fetch",
		Usage:     "download data sets now, for work that will run offline",
		ArgsUsage: "NAME...",
		Description: `ADVGAP_CACHE sets the folder, and ADVGAP_MIRROR a server that has NAME/FILE.

Examples:
   advgap data fetch cifar10 svhn
   ADVGAP_CACHE=/scratch/data advgap data fetch mnist`,
		Flags: []cli.Flag{flags.JSON()},
		Action: func(c *cli.Context) error {
			names := c.Args().Slice()
			if len(names) == 0 {
				return flags.Expect(c)
			}
			if _, err := cachedSets(names); err != nil { // a misspelt name should not wait for a download
				return err
			}
			for _, name := range names {
				if _, err := datasets.Fetch(c.Context, name); err != nil {
					return err
				}
			}
			return showCached(c, names)
		},
	}
}

type cachedSet struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	Dir   string `json:"dir,omitempty"` // none for the built-in sample
}

func cachedSets(names []string) (sets []cachedSet, err error) {
	for _, name := range names {
		var set cachedSet
		if set.Dir, set.Ready, err = datasets.Cached(name); err != nil {
			return nil, err
		}
		set.Name, _ = datasets.Known(name)
		sets = append(sets, set)
	}
	return sets, nil
}

func showCached(c *cli.Context, names []string) error {
	sets, err := cachedSets(names)
	if err != nil {
		return err
	}
	return show(c, map[string]any{"sets": sets}, func(w io.Writer) {
		for _, set := range sets {
			state := "not downloaded"
			if set.Ready {
				state = "ready"
			}
			fmt.Fprintf(w, "%s\t%s\t%s\n", set.Name, state, cmp.Or(set.Dir, "built in"))
		}
	})
}

type setSummary struct {
	Name    string        `json:"name"`
	Shape   [3]int        `json:"shape"`
	Classes []string      `json:"classes"`
	Train   *splitSummary `json:"train"`
	Test    *splitSummary `json:"test"`

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"`
}

type splitSummary struct {
	name     string
	N        int   `json:"n"`
	PerClass []int `json:"per_class"`
	data.Stats
}

func describeDataCommand() *cli.Command {
	opts := data.Options{Stream: true}
	return &cli.Command{
		Name:      "describe",
		Usage:     "show a data set's classes, counts and statistics",
		ArgsUsage: "D",
		Description: `D is a data set's name or path. Statistics are of pixels in [0,1]. An --eps of 5%
is a twentieth of the training images' mean norm, E‖x − μ‖₂.

Examples:
   advgap data describe fashion-mnist-sample
   advgap data describe ./photos --resize 64 --json`,
		Flags: slices.Concat([]cli.Flag{flags.Value("resize", &opts.Resize, "positive", resizeUsage)}, resizingFlags(&opts.Resizing), labelFlags(&opts.Labels), []cli.Flag{flags.JSON()}),
		Action: flags.Expecting("", func(c *cli.Context) error {
			set, err := data.Open(c.Context, c.Args().First(), opts)
			if err != nil {
				return err
			}
			warn(c, set.Warnings)
			shape := cmp.Or(set.Train, set.Test).Shape
			summary := setSummary{Name: set.Name, Shape: [3]int{shape.Channels, shape.Height, shape.Width}, Classes: set.Classes, Preprocessing: set.Preprocessing}
			if summary.Train, err = summariseSplit(c.Context, "train", set.Train, len(set.Classes)); err != nil {
				return err
			}
			if summary.Test, err = summariseSplit(c.Context, "test", set.Test, len(set.Classes)); err != nil {
				return err
			}
			return show(c, summary, summary.print)
		}),
	}
}

func summariseSplit(ctx context.Context, name string, images *data.Images, classes int) (split *splitSummary, err error) {
	if images == nil {
		return nil, nil
	}
	split = &splitSummary{name: name, N: images.Len(), PerClass: make([]int, classes)}
	for _, label := range images.Labels {
		split.PerClass[label]++
	}
	split.Stats, err = images.Measure(ctx)
	return split, err
}

func (s setSummary) print(w io.Writer) {
	splits := slices.DeleteFunc([]*splitSummary{s.Train, s.Test}, func(split *splitSummary) bool { return split == nil })
	fmt.Fprintf(w, "%s: %d classes, images of %d×%d×%d\n", s.Name, len(s.Classes), s.Shape[0], s.Shape[1], s.Shape[2])
	printPreprocessing(w, s.Preprocessing)
	fmt.Fprintln(w)
	table.Of(splits, func(split *splitSummary) table.Row {
		return table.Row{
			table.Shown("split", split.name), table.Shown("images", split.N), table.Shown("mean", perChannel(split.Mean)),
			table.Shown("std", perChannel(split.Std)), table.Shown("mean norm", fmt.Sprintf("%.3f", split.MeanNorm)),
		}
	}).Print(w, "")
	fmt.Fprintln(w)
	table.Of(number.Spread(len(s.Classes), len(s.Classes)), func(label int) table.Row {
		counts := lists.Each(splits, func(split *splitSummary) table.Cell { return table.Shown(split.name, split.PerClass[label]) })
		return append(table.Row{table.Shown("label", label), table.Shown("class", s.Classes[label])}, counts...)
	}).Print(w, "")
}

// perChannel writes values as --mean and --std take them.
func perChannel(values []float64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.4f", values), "[]"), " ", ",")
}
