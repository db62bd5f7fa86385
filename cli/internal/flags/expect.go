package flags

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// Expect checks that the command got exactly the arguments in its ArgsUsage, and the given flags.
// An argument that ends in ... may be given several times.
func Expect(c *cli.Context, flags ...string) error {
	usage, repeats := strings.CutSuffix(c.Command.ArgsUsage, "...")
	wanted := strings.Fields(usage)
	if c.NArg() > len(wanted) && (!repeats || slices.ContainsFunc(c.Args().Slice(), isNumber)) {
		return Unexpected(c, len(wanted), Usage(c.Command))
	}
	missing := wanted[min(c.NArg(), len(wanted)):]
	for _, flag := range flags {
		if !c.IsSet(flag) {
			missing = append(missing, "--"+flag)
		}
	}
	if len(missing) > 0 {
		return fault.Newf("%s needs %s; %s", c.Command.Name, strings.Join(missing, " and "), Usage(c.Command))
	}
	return nil
}

// Expecting returns an action that first calls [Expect] with the flags in needed, which spaces separate.
func Expecting(needed string, action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if err := Expect(c, strings.Fields(needed)...); err != nil {
			return err
		}
		return action(c)
	}
}

// Unexpected refuses the arguments after the wanted ones. A number among them is
// most likely from a list typed as argparse takes one, such as --mean 0.5 0.5 0.5.
func Unexpected(c *cli.Context, wanted int, advice string) error {
	for _, arg := range c.Args().Slice() {
		if isNumber(arg) {
			return fault.Newf("unexpected argument %q; if it is part of a list, write that with commas and no spaces", arg)
		}
	}
	return fault.Newf("unexpected argument %q; %s", c.Args().Get(wanted), advice)
}

func isNumber(arg string) bool {
	_, err := number.Parse(strings.TrimSuffix(arg, "%"))
	return err == nil
}

// Usage gives a command's first example, and says where the rest is.
func Usage(command *cli.Command) string {
	advice := "see " + command.HelpName + " --help"
	for line := range strings.Lines(command.Description) {
		if example := strings.TrimSpace(line); strings.HasPrefix(line, "   "+command.HelpName) {
			return advice + ", or follow this example: " + example
		}
	}
	return advice
}
