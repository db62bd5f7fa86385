package cli

import (
	"embed"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/names"
)

// The scripts hold every word, so that a tab does not wait for libtorch to load.
//
//go:embed completion
var completionScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes advgap's words in bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: `Examples:
   source <(advgap completion bash)
   advgap completion fish > ~/.config/fish/completions/advgap.fish`,
		Action: flags.Expecting("", func(c *cli.Context) error {
			shell, err := names.Find("shell", c.Args().First(), shells)
			if err != nil {
				return err
			}
			script := template.Must(template.ParseFS(completionScripts, "completion/"+shell+".tmpl"))
			return script.Execute(c.App.Writer, completions("", &cli.Command{Subcommands: c.App.Commands, Flags: c.App.Flags}))
		}),
	}
}

// A completion is what may follow a command.
type completion struct {
	Command string // each of its words after "advgap", and a space
	Next    string // the words that may come straight after it
	Flags   string
	Files   bool // whether a file may take the place of Next
}

// completions lists a command's subcommands before the command, so the first that begins a line is the one meant.
func completions(path string, command *cli.Command) (all []completion) {
	next := map[string][]string{
		"run ": experiments.Presets(), "preset ": experiments.Presets(), "completion ": shells,
		"data fetch ": datasets.Names(),
	}[path]
	for _, sub := range command.VisibleCommands() {
		all, next = append(all, completions(path+sub.Name+" ", sub)...), append(next, sub.Name)
	}
	flags := []string{"--help"}
	for _, flag := range command.VisibleFlags() {
		if flag != cli.HelpFlag {
			flags = append(flags, "--"+flag.Names()[0])
		}
	}
	return append(all, completion{path, strings.Join(next, " "), strings.Join(flags, " "), next == nil || path == "run "})
}
