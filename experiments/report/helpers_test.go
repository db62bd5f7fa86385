package report

import (
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/internal/testkit"
)

func planOf(t *testing.T, preset string, assignments ...string) *run.Run {
	t.Helper()
	study, err := experiments.LoadStudy(preset, assignments...)
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	return planned
}

// unmeasured is the results of a study in which no job is done, for a test to fill in.
func unmeasured(t *testing.T, preset string, assignments ...string) *results.Results {
	t.Helper()
	stored, err := results.Read(planOf(t, preset, assignments...))
	testkit.OK(t, err)
	return stored
}

func of100(count int) eval.Rate { return eval.Rate{Count: count, Of: 100} }

// measure gives a substitute its counts, of 100 images. Its baseline must have its own
// already; two images then transfer from the worse of the pair alone.
func measure(sub *substitute, train, test, fooled int) {
	sub.TrainAccuracy, sub.TestAccuracy = of100(train), of100(test)
	for i, t := range sub.Transfers {
		t.Rate, t.ErrorAll = of100(fooled), eval.Rate{Count: fooled + 25, Of: 125}
		if sub.Baseline != nil {
			more := fooled - sub.Baseline.Transfers[i].Rate.Count
			t.Gained, t.Lost = of100(2+max(more, 0)), of100(2+max(-more, 0))
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("lacks %q:\n%s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("has %q:\n%s", part, text)
		}
	}
}

// shown is a table with its notes, and " | " between its cells.
func shown(t table.Table) string {
	var text strings.Builder
	t.Print(&text, "")
	return strings.ReplaceAll(text.String(), "\t", " | ") + strings.Join(t.Notes, "\n")
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	testkit.OK(t, write(&text))
	return text.String()
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	testkit.OK(t, err)
	return string(content)
}

// records reads CSV by its headings.
func records(t *testing.T, text string) []map[string]string {
	t.Helper()
	all, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	testkit.OK(t, err)
	return lists.Each(all[1:], func(fields []string) map[string]string {
		record := map[string]string{}
		for i, key := range all[0] {
			record[key] = fields[i]
		}
		return record
	})
}
