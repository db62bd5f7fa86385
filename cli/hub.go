package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/models/checkpoint"
)

// fetchModels downloads those of some models that are on a hub, with progress, and so that Ctrl-C stops it.
func fetchModels(c *cli.Context, models ...string) error {
	for _, model := range models {
		if strings.HasPrefix(model, "hf:") {
			if _, err := checkpoint.Files(c.Context, model); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetchingModels makes an action download the models of its command line first.
func fetchingModels(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := fetchModels(c, modelsOf(c)...); err != nil {
			return err
		}
		return guardingOutputs(action)(c)
	}
}

// modelsOf lists the words of a command line that may name a model.
func modelsOf(c *cli.Context) []string {
	return slices.Concat(c.Args().Slice(), c.StringSlice("from"), c.StringSlice("to"), c.StringSlice("target"), []string{c.String("start"), c.String("initial"), c.String("substitute")})
}
