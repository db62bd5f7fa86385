package cli

import (
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
)

// outputFlags lists, by command, the flags that name a file to write. --save is guarded where the examples are saved.
var outputFlags = map[string]map[string]guard.Purpose{
	"eval":     {"plot": guard.Figure},
	"transfer": {"plot": guard.Figure},
	"bound":    {"plot": guard.Figure},
	"verify":   {"results": guard.Verdict},
	"import":   {"out": guard.Imported},
	"export":   {"out": guard.StateDict, "module": guard.Module},
}

func overwriteFlag(overwrite *bool) cli.Flag {
	return flags.Toggle("overwrite", overwrite, "replace a file that advgap did not write for this purpose; an input is never replaced")
}

// guardingOutputs makes an action refuse, before any work, to replace a file that it must not.
func guardingOutputs(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		purposes := outputFlags[c.Command.Name]
		given := slices.DeleteFunc(slices.Sorted(maps.Keys(purposes)), func(flag string) bool { return c.String(flag) == "" })
		if len(given) == 0 {
			return action(c)
		}
		g := guardOf(c)
		for _, flag := range given {
			if err := g.CheckOutput(c.String(flag), purposes[flag]); err != nil {
				return fault.In("--"+flag, err)
			}
			g.Inputs = append(g.Inputs, c.String(flag))
		}
		err := action(c)
		for _, flag := range given {
			err = purposes[flag].Note(c.String(flag), err)
		}
		return err
	}
}

// guardOf knows every file that a command line reads.
func guardOf(c *cli.Context) guard.Guard {
	saved := lists.Each(exampleSets(c), func(set plan.ExampleSet) string { return set.Path })
	sets := slices.DeleteFunc(append([]string{c.String("data")}, saved...), func(set string) bool { return set == "" })
	g := inputs.GuardOf(sets, modelsOf(c)...)
	g.Inputs, g.Overwrite = slices.Concat(g.Inputs, saved, []string{c.String("arch")}), new(c.Bool("overwrite"))
	return g
}
