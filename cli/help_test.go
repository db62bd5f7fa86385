package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestLongHelpListsEachFlagOnceInGroups(t *testing.T) {
	for _, name := range []string{"train", "eval", "transfer", "bound", "certify"} {
		var help strings.Builder
		app := newApp()
		app.Writer = &help
		testkit.OK(t, app.RunContext(t.Context(), []string{"advgap", name, "--help"}))
		headings := regexp.MustCompile(`(?m)^[A-Z].*:$`).FindAllString(help.String(), -1)
		if len(headings) < 5 || headings[3] != "MOST USED:" || len(slices.Compact(slices.Sorted(slices.Values(headings)))) != len(headings) {
			t.Errorf("%s has the headings %q", name, headings)
		}
		for _, flag := range app.Command(name).Flags {
			if n := len(regexp.MustCompile(`(?m)^   --`+flag.Names()[0]+`[ ,]`).FindAllString(help.String(), -1)); n != 1 {
				t.Errorf("%s lists --%s %d times", name, flag.Names()[0], n)
			}
		}
	}
}
