// Package flags holds the kinds of flag, and the checks on them, that all commands share.
package flags

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/option"
)

// Value is a flag that is read into *target just as a study's key would be.
// rule is "", "positive" or "natural". A `WORD` in usage names the value in the help.
func Value[T any](name string, target *T, rule, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, text string) error {
		if text == "" {
			return fault.Newf("--%s needs a value", name)
		}
		return fault.In("--"+name, yamlx.DecodeText(text, target, rule))
	}}
}

// Toggle is a flag with no value.
func Toggle(name string, target *bool, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Destination: target, DisableDefaultText: true}
}

// List is a flag that may be given several times.
func List(name string, target *[]string, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true, Action: func(_ *cli.Context, values []string) error {
		*target = values
		return nil
	}}
}

// Values is [Value] for a list that may be given with commas, or piece by piece.
func Values[T any](name string, target *[]T, rule, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, texts []string) error {
		for _, text := range texts {
			var more []T
			if text == "" {
				return fault.Newf("--%s needs a value", name)
			} else if err := yamlx.DecodeText(text, &more, rule); err != nil {
				return fault.In("--"+name, err)
			}
			*target = append(*target, more...)
		}
		return nil
	}}
}

// JSON is --json.
func JSON() cli.Flag { return Toggle("json", nil, "print the result as one JSON object") }

// RunFolder is the folder that --out gives, or else runs/ and the study's name, which must not reach outside it.
func RunFolder(out, study string) string {
	return cmp.Or(out, filepath.Join("runs", cmp.Or(strings.TrimLeft(strings.ReplaceAll(study, "/", "-"), "."), "study")))
}

// Options returns a flag for each registered option, which sets it in *values.
func Options(specs []option.Spec, values *option.Values) (all []cli.Flag) {
	for _, spec := range specs {
		key, name, usage := spec.Key, cmp.Or(spec.Flag, strings.ReplaceAll(spec.Key, "_", "-")), spec.Usage
		if _, err := spec.Read(spec.Default); err == nil { // Otherwise it must be given.
			usage += fmt.Sprintf(" (default: %v)", spec.Default)
		}
		all = append(all, &cli.StringFlag{Name: name, Usage: usage, Action: func(_ *cli.Context, text string) error {
			spec.Key = "--" + name
			value, err := spec.Read(text)
			*values = values.With(key, value)
			return err
		}})
	}
	return all
}
