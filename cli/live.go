package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// exportLiveCommand is how the Python package asks whether a module may take the fast path.
func exportLiveCommand() *cli.Command {
	var path, output string
	reading := data.Options{Stream: true, Unlabelled: true}
	return &cli.Command{
		Name:      "export-live",
		Hidden:    true,
		ArgsUsage: "FILE.py:NAME OUT.pt2",
		Flags: append(resizingFlags(&reading.Resizing), flags.Value("data", &path, "", ""),
			flags.Value("resize", &reading.Resize, "positive", ""),
			flags.Value("output", &output, "", ""), &cli.IntSliceFlag{Name: "size"}, flags.JSON()),
		Action: func(c *cli.Context) error {
			if size := c.IntSlice("size"); len(size) == 3 {
				reading.Channels, reading.Resize, reading.Resizing = size[0], 0, data.Resizing{}
				reading.Preprocessing = data.Preprocessing{Height: size[1], Width: size[2]}
			} else if size != nil {
				return fault.Newf("size is (channels, height, width), and %v is given", size)
			}
			set, err := data.Open(progress.To(c.Context, io.Discard), path, reading)
			if err != nil {
				return err
			}
			var result struct {
				Refusal string `json:"refusal"` // "" if the file is written
			}
			err = torch.Run(torch.CPU, func(s *torch.Session) error {
				return (&inputs.Dataset{Set: set}).Options(output).ExportPython(s, c.Args().First(), c.Args().Get(1))
			})
			if errors.Is(err, checkpoint.ErrNoExport) {
				result.Refusal = err.Error()
			} else if err != nil {
				return err
			}
			return show(c, result, func(w io.Writer) { fmt.Fprintln(w, result.Refusal) })
		},
	}
}
