// Package cli is advgap's command line. A program that registers attacks, regularisers or
// data formats of its own and then calls [Main] is advgap, with those added.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/cli/internal/mirror"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/version"
)

// Exit statuses besides 0.
const (
	failed      = 1
	badInput    = 2
	interrupted = 130
)

// Main runs the command line in os.Args, and exits. Workers and Slurm's jobs start
// the same program again, so it must make the same registrations each time.
func Main() {
	endWithParent()
	if needsWatching() {
		exit(watch())
	}
	hideLibtorch()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills at once
	context.AfterFunc(ctx, plugin.Interrupt)
	app := newApp()
	args, warnings := flagsFirst(app, os.Args)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	err := app.RunContext(progress.To(ctx, os.Stderr), args)
	switch {
	case err == nil:
		exit(0, nil)
	case ctx.Err() != nil, errors.Is(err, context.Canceled):
		exit(interrupted, errors.New("interrupted; the same command resumes from any saved work"))
	case fault.Is(err):
		exit(badInput, adviseOnMissing(err))
	default:
		exit(failed, err)
	}
}

func exit(status int, err error) {
	plugin.Stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "advgap:", err)
	}
	os.Exit(status)
}

func newApp() *cli.App {
	app := &cli.App{
		Name:    "advgap",
		Usage:   "adversarial transfer and robust generalization bounds for image classifiers",
		Version: version.String(),
		Commands: []*cli.Command{
			runCommand(),
			reportCommand(),
			presetCommand(),
			mirror.Command(),
			trainCommand(),
			evalCommand(),
			transferCommand(),
			dataCommand(),
			boundCommand(),
			certifyCommand(),
			verifyCommand(),
			importCommand(),
			exportCommand(),
			inspectCommand(),
			statusCommand(),
			doctorCommand(),
			completionCommand(),
			exportLiveCommand(),
			workerCommand(),
			taskCommand(),
		},
		Description:               "Start with: advgap run demo",
		HideHelpCommand:           true,
		DisableSliceFlagSeparator: true, // a path may hold a comma
		Action:                    chooseCommand,
		OnUsageError:              usageError,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
	flags.AddGPU(app.Commands)
	explainMistakes(app.Commands)
	return app
}

func explainMistakes(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
		if command.Action == nil {
			command.Action = chooseCommand
		}
		if len(command.VisibleFlagCategories()) > 0 {
			command.CustomHelpTemplate = flags.GroupedHelp
		}
		var taken []string
		for _, flag := range command.Flags {
			if name := flag.Names()[0]; slices.Contains(taken, name) {
				panic(fmt.Sprintf("advgap: %s has the flag --%s already, so a registered option needs another key", command.Name, name))
			}
			taken = append(taken, flag.Names()...)
		}
		command.Action = namingFlags(fetchingModels(command.Action))
		explainMistakes(command.Subcommands)
	}
}

// chooseCommand answers a command line that names no command, or an unknown one.
func chooseCommand(c *cli.Context) error {
	var known []string
	for _, command := range c.Command.VisibleCommands() {
		known = append(known, command.Name)
	}
	switch name := c.Args().First(); {
	case name == "help" && c.NArg() > 1:
		return fault.In("help", cli.ShowCommandHelp(c, c.Args().Get(1)))
	case name == "resume":
		return fault.Newf("there is no command resume; give the interrupted command again, and it resumes")
	case name != "" && name != "help":
		return fault.Newf("unknown command %q; %s", name, names.Hint(name, known))
	case c.Command.Name == c.App.Name:
		return cli.ShowAppHelp(c)
	}
	return cli.ShowSubcommandHelp(c)
}
