package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
)

func presetCommand() *cli.Command {
	return &cli.Command{
		Name:      "preset",
		Usage:     "list the built-in studies, or print one to start your own",
		ArgsUsage: "[NAME]",
		Description: `Examples:
   advgap preset
   advgap preset quick > study.yaml`,
		Action: func(c *cli.Context) error {
			switch c.NArg() {
			case 0:
				return listPresets(c)
			case 1:
				text, err := experiments.Preset(c.Args().First())
				if err == nil {
					_, err = c.App.Writer.Write(text)
				}
				return err
			}
			return fault.Newf("unexpected argument %q; preset prints one study", c.Args().Get(1))
		},
	}
}

func listPresets(c *cli.Context) error {
	for _, name := range experiments.Presets() {
		study, err := experiments.LoadStudy(name)
		if err != nil {
			return err
		}
		fmt.Fprintf(c.App.Writer, "%s\n  %s\n", name, study.Description)
	}
	return nil
}
