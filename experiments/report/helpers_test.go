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
	"github.com/advgap/advgap/experiments/report/internal/table"
	"github.com/advgap/advgap/internal/testkit"
)

func plan(t *testing.T, preset string, assignments ...string) *experiments.Run {
	t.Helper()
	study, err := experiments.LoadStudy(preset, assignments...)
	testkit.OK(t, err)
	run, err := experiments.NewRun(study, t.TempDir(), "")
	testkit.OK(t, err)
	return run
}

// unmeasured is the results of a study in which no job is done, for a test to fill in.
func unmeasured(t *testing.T, preset string, assignments ...string) *experiments.Results {
	t.Helper()
	results, err := plan(t, preset, assignments...).Results()
	testkit.OK(t, err)
	return results
}

func of100(count int) eval.Rate { return eval.Rate{Count: count, Of: 100} }

// measure gives a substitute its counts, of 100 images. Its twin must have its own
// already; two images then transfer from the worse of the pair alone.
func measure(sub *substitute, train, test, fooled int) {
	sub.TrainAccuracy, sub.TestAccuracy = of100(train), of100(test)
	for i, t := range sub.Transfers {
		t.Rate, t.ErrorAll = of100(fooled), eval.Rate{Count: fooled + 25, Of: 125}
		if sub.Twin != nil {
			more := fooled - sub.Twin.Transfers[i].Rate.Count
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
	return strings.ReplaceAll(t.Tabbed(), "\t", " | ") + strings.Join(t.Notes, "\n")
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
	return each(all[1:], func(fields []string) map[string]string {
		record := map[string]string{}
		for i, key := range all[0] {
			record[key] = fields[i]
		}
		return record
	})
}
