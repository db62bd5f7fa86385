package experiments_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/testkit"
)

func manual(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + page)
	testkit.OK(t, err)
	return string(text)
}

func TestTheManualsStudyIsValid(t *testing.T) {
	_, err := planOf(t, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual(t, "studies.md"))[1])
	testkit.OK(t, err)
}

func TestTheManualCountsEachPresetsModels(t *testing.T) {
	for _, name := range experiments.Presets() {
		if want := trainedBy(t, name); !regexp.MustCompile(fmt.Sprintf("(?m)^\\| `%s` .*\\| %d \\|$", name, want)).MatchString(manual(t, "studies.md")) {
			t.Errorf("no row says that %s trains %d models", name, want)
		}
	}
}
