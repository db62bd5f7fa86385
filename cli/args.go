package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
)

// variadic flags take every following word, as in --to a b c.
var variadic = []string{"from", "to"}

// flagsFirst moves a command's flags before its other arguments, at the first
// of which the parser would stop. It warns of values that a later one replaces.
func flagsFirst(app *cli.App, args []string) (_, warnings []string) {
	command, start := &cli.Command{Subcommands: app.Commands}, 1
	for start < len(args) && command.Command(args[start]) != nil {
		command, start = command.Command(args[start]), start+1
	}
	if len(command.Subcommands) > 0 {
		return args, nil
	}
	moved, rest, repeating := slices.Clone(args[:start]), []string{}, ""
	given := map[string]string{}
	for i := start; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case arg == "--help" || arg == "-h":
			return append(args[:start:start], arg), nil
		case strings.HasPrefix(arg, "-"):
			name, text, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			moved, repeating = append(moved, arg), ""
			if slices.Contains(variadic, name) {
				repeating = "--" + name
			}
			flag, known := flagNamed(command, name).(cli.DocGenerationFlag)
			if !joined && known && flag.TakesValue() {
				if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
					return moved, nil // the parser reports the missing value
				}
				moved, text = append(moved, args[i]), args[i]
			}
			_, single := flag.(*cli.StringFlag)
			if last, twice := given[name]; twice && last != text && single {
				warnings = append(warnings, fmt.Sprintf("--%s takes one value, so %s replaces %s", name, text, last))
			}
			given[name] = text
		case repeating != "":
			moved = append(moved, repeating, arg)
		default:
			rest = append(rest, arg)
		}
	}
	return slices.Concat(moved, []string{"--"}, rest), warnings
}

// flagNamed returns one of a command's flags, or nil.
func flagNamed(command *cli.Command, name string) cli.Flag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func usageError(c *cli.Context, err error, _ bool) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
		return fault.Newf("--%s needs a value", name)
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return fault.Newf("%w", err)
	}
	known := lists.Each(c.Command.VisibleFlags(), func(flag cli.Flag) string { return "--" + flag.Names()[0] })
	advice := names.Hint(name, known)
	if slices.Contains(known, "--set") && names.Near(name, known) == "" {
		advice = "a study's keys are changed with --set, as in --set training.epochs=2 or --set images.train=100"
	}
	return fault.Newf("%s has no flag --%s; %s", c.Command.HelpName, name, advice)
}
