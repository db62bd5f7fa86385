package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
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
	flags, rest, repeating := slices.Clone(args[:start]), []string{}, ""
	given := map[string]string{}
	for i := start; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			rest, i = append(rest, args[i+1:]...), len(args)
		case arg == "--help" || arg == "-h":
			return append(args[:start:start], arg), nil
		case strings.HasPrefix(arg, "-"):
			name, text, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
			flags, repeating = append(flags, arg), ""
			if slices.Contains(variadic, name) {
				repeating = "--" + name
			}
			if !joined && takesValue(command, name) {
				if i++; i == len(args) || strings.HasPrefix(args[i], "--") {
					return flags, nil // the parser reports the missing value
				}
				flags, text = append(flags, args[i]), args[i]
			}
			if last, twice := given[name]; twice && last != text && takesOneValue(command, name) {
				warnings = append(warnings, fmt.Sprintf("--%s takes one value, so %s replaces %s", name, text, last))
			}
			given[name] = text
		case repeating != "":
			flags = append(flags, repeating, arg)
		default:
			rest = append(rest, arg)
		}
	}
	return slices.Concat(flags, []string{"--"}, rest), warnings
}

func takesOneValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		_, one := flag.(*cli.StringFlag)
		return one && slices.Contains(flag.Names(), name)
	})
}

func takesValue(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool {
		return slices.Contains(flag.Names(), name) && flag.(cli.DocGenerationFlag).TakesValue()
	})
}

func usageError(c *cli.Context, err error, _ bool) error {
	if name, ok := strings.CutPrefix(err.Error(), "flag needs an argument: -"); ok {
		return fault.Newf("--%s needs a value", name)
	}
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if !unknown {
		return fault.Newf("%w", err)
	}
	var known []string
	for _, flag := range c.Command.VisibleFlags() {
		known = append(known, "--"+flag.Names()[0])
	}
	advice := names.Hint(name, known)
	if slices.Contains(known, "--set") && names.Near(name, known) == "" {
		advice = "a study's keys are changed with --set, as in --set training.epochs=2 or --set images.train=100"
	}
	return fault.Newf("%s has no flag --%s; %s", c.Command.HelpName, name, advice)
}

// expect checks that the command got exactly the arguments in its ArgsUsage, and the given flags.
func expect(c *cli.Context, flags ...string) error {
	wanted := strings.Fields(c.Command.ArgsUsage)
	if c.NArg() > len(wanted) {
		return unexpected(c, len(wanted), usage(c.Command))
	}
	missing := wanted[c.NArg():]
	for _, flag := range flags {
		if !c.IsSet(flag) {
			missing = append(missing, "--"+flag)
		}
	}
	if len(missing) > 0 {
		return fault.Newf("%s needs %s; %s", c.Command.Name, strings.Join(missing, " and "), usage(c.Command))
	}
	return nil
}

// unexpected refuses the arguments after the wanted ones. A number among them is
// most likely from a list typed as argparse takes one, such as --mean 0.5 0.5 0.5.
func unexpected(c *cli.Context, wanted int, advice string) error {
	for _, arg := range c.Args().Slice() {
		if _, err := number.Parse(strings.TrimSuffix(arg, "%")); err == nil {
			return fault.Newf("unexpected argument %q; if it is part of a list, write that with commas and no spaces", arg)
		}
	}
	return fault.Newf("unexpected argument %q; %s", c.Args().Get(wanted), advice)
}

// usage gives a command's first example, and says where the rest is.
func usage(command *cli.Command) string {
	advice := "see " + command.HelpName + " --help"
	for line := range strings.Lines(command.Description) {
		if example := strings.TrimSpace(line); strings.HasPrefix(line, "   "+command.HelpName) {
			return advice + ", or follow this example: " + example
		}
	}
	return advice
}
