package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "show a checkpoint's keys and shapes, or a model's layers and provenance",
		ArgsUsage: "FILE",
		Description: `FILE is a model, a file of torch.save or safetensors, or a network's FILE.yaml.
Nothing in it is run.

Examples:
   advgap inspect ckpt.pth
   advgap inspect runs/mlp/model.safetensors --declaration > mlp.yaml`,
		Flags: []cli.Flag{
			flags.Toggle("declaration", nil, "print only the network's architecture file, which --arch takes"),
			flags.Value("output", new(string), "", outputUsage),
			flags.JSON(),
		},
		Action: flags.Expecting("", inspect),
	}
}

func inspect(c *cli.Context) (err error) {
	var d checkpoint.Description
	path := c.Args().First()
	isYAML := models.IsArchitectureFile(path)
	if isYAML {
		d.Architecture, err = models.ReadArchitecture(path)
	} else {
		d, err = checkpoint.Options{Output: c.String("output")}.Describe(path)
		err = cmp.Or(err, fault.In(path, d.Need(checkpoint.Graph, "inspect")))
	}
	switch {
	case errors.Is(err, checkpoint.ErrForeign) && !c.Bool("declaration"):
		return inspectForeign(c, path)
	case err != nil:
		return err
	}
	var archFile []byte
	if d.Architecture.Program == nil {
		archFile, err = yamlx.Marshal(d.Architecture)
	} else if c.Bool("declaration") {
		err = fault.Newf("%s came as a program, and has no architecture file", path)
	}
	if err != nil {
		return err
	}
	if c.Bool("declaration") {
		return show(c, d.Architecture, func(w io.Writer) { fmt.Fprintf(w, "%s", archFile) })
	}
	provenance, err := yamlx.Marshal(abridged(map[string]any(d.Provenance)))
	if err != nil {
		return fault.In(path, err)
	}
	return show(c, d, func(w io.Writer) {
		printNetwork(w, d.Architecture, d.Resize, d.Preprocessing)
		if !isYAML {
			fmt.Fprintf(w, "normalization\t%s\n", describeNormalization(d.Normalization))
		}
		if d.Samples > 0 {
			fmt.Fprintf(w, "for lgv\t%d sets of weights\n", d.Samples)
		}
		if d.Classes != nil {
			fmt.Fprintf(w, "class names\t%q\n", d.Classes)
		}
		printArchitecture(w, d.Architecture)
		if d.Provenance != nil {
			fmt.Fprintf(w, "\n# provenance\n%s", provenance)
		}
		if archFile != nil {
			fmt.Fprintf(w, "\n# architecture file\n%s", archFile)
		}
	})
}

// abridged returns a provenance with its images' hashes cut short.
func abridged(value any) any {
	switch value := value.(type) {
	case []any:
		return append([]any{}, lists.Each(value, abridged)...)
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if text, ok := field.(string); ok && strings.HasSuffix(key, "_hashes") {
				field = text[:min(len(text), 24)] + "…"
			}
			fields[key] = abridged(field)
		}
		return fields
	}
	return value
}

func inspectForeign(c *cli.Context, path string) error {
	listings, err := importer.List(path)
	if err != nil {
		return err
	}
	return show(c, map[string]any{"state_dicts": listings}, func(w io.Writer) {
		for i, listing := range listings {
			if i > 0 {
				fmt.Fprintln(w)
			}
			if listing.Key != "" {
				fmt.Fprintf(w, "under --key %s\n", listing.Key)
			}
			for _, t := range listing.Tensors {
				fmt.Fprintf(w, "%s\t%s\t%s\n", t.Key, t.DType, dimensions(t.Shape))
			}
			if len(listing.Fits) > 0 {
				fmt.Fprintf(w, "%d tensors, which fit %s\n", len(listing.Tensors), strings.Join(listing.Fits, " or "))
			} else {
				fmt.Fprintf(w, "%d tensors, not recognised; advgap import says why\n", len(listing.Tensors))
			}
		}
	})
}

func printNetwork(w io.Writer, a models.Architecture, resize bool, own data.Preprocessing) {
	total := 0
	for _, n := range parameterCounts(a) {
		total += n
	}
	fmt.Fprintf(w, "network\t%s, with %d parameters and %d classes\n", a.Name, total, a.Classes())
	fmt.Fprintf(w, "input\t%v", a.InputShape())
	if resize || own == a.Resizing() {
		fmt.Fprint(w, ", to which any data is resized")
	} else if own != (data.Preprocessing{}) {
		fmt.Fprintf(w, ", from images %v", own)
	}
	fmt.Fprintln(w)
}

// parameterCounts maps each layer's name to its number of trained values.
func parameterCounts(a models.Architecture) map[string]int {
	counts := map[string]int{}
	for _, p := range a.Params() {
		if p.Trained {
			counts[p.Key[:max(0, strings.LastIndexByte(p.Key, '.'))]] += number.Product(p.Shape)
		}
	}
	return counts
}

func printArchitecture(w io.Writer, a models.Architecture) {
	counts := parameterCounts(a)
	var t table.Table
	for _, n := range a.Graph().Nodes {
		row := table.Row{table.Shown("layer", n.Op.Kind()), table.Shown("name", n.Name()), table.Shown("output", dimensions(n.Shape)), table.Shown("parameters", "")}
		if layer, ok := n.Op.(graph.Layer); ok {
			row[0].Value, row[3].Value = models.Kind(layer), counts[n.Name()]
		} else if _, foreign := n.Op.(*graph.Foreign); !foreign {
			continue
		}
		t.Rows = append(t.Rows, row)
	}
	fmt.Fprintln(w)
	t.Print(w, "")
}

func dimensions(shape []int) string {
	if len(shape) == 0 {
		return "scalar"
	}
	return lists.Join(shape, "×")
}

func describeNormalization(n models.Normalization) string {
	if n.Mean == nil {
		return "none"
	}
	return "mean " + lists.Join(n.Mean, ",") + ", std " + lists.Join(n.Std, ",")
}
