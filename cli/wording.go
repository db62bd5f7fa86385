package cli

import (
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

var quotedKey = regexp.MustCompile("`[a-z_]+`")

// withFlags puts the command's flags in place of the keys by which a library's message names settings.
func withFlags(c *cli.Context, message string) string {
	return quotedKey.ReplaceAllStringFunc(message, func(quoted string) string {
		name := strings.ReplaceAll(strings.Trim(quoted, "`"), "_", "-")
		if flagNamed(c.Command, name) != nil {
			return "--" + name
		}
		return quoted
	})
}

// reworded is an error under another text.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

// namingFlags makes an action's messages name its flags.
func namingFlags(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		c.Context = progress.Reworded(c.Context, func(line string) string { return withFlags(c, line) })
		err := action(c)
		if fault.OutOfMemory(err) {
			err = fault.ErrNoMemory
		}
		if err == nil {
			return nil
		}
		return reworded{err, withFlags(c, err.Error())}
	}
}

// nameFlags rewords messages in place, as --json prints them too.
func nameFlags(c *cli.Context, messages []string) {
	for i := range messages {
		messages[i] = withFlags(c, messages[i])
	}
}

// tell prints messages of one kind.
func tell(c *cli.Context, kind string, messages []string) {
	nameFlags(c, messages)
	for _, message := range messages {
		progress.Printf(c.Context, "%s: %s", kind, message)
	}
}

func warn(c *cli.Context, warnings []string) { tell(c, "warning", warnings) }
