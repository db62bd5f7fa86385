package run

import (
	"reflect"
	"regexp"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/train"
)

func TestPromisedStudyKeys(t *testing.T) {
	lines := promise.Fields(map[string]any{
		"study": experiments.Study{}, "network": experiments.Network{}, "recipe": train.Settings{}, "attack": attacks.Settings{},
	})
	promise.Kept(t, "study", lines)
}

func TestPromisedRunFolder(t *testing.T) {
	lines := promise.Fields(map[string]any{
		planFile: engine.Versioned[plan.Plan]{}, engine.JobFile: engine.Versioned[jobs.Job]{},
		engine.ResultFile: engine.Versioned[jobs.Result]{}, jobs.HistoryFile: engine.Versioned[train.Record]{},
		"job": jobs.Job{}, "images": inputs.Source{}, "model": inputs.ModelRef{}, "record": train.Record{},
		"study": experiments.Study{}, "recipe": train.Settings{}, "attack": attacks.Settings{}, "bounds": bounds.Report{},
	}, storedSettings())
	elsewhere := regexp.MustCompile(`^(study|recipe|attack|bounds):`) // in study.txt and json.txt
	promise.Kept(t, "run-folder", slices.DeleteFunc(lines, elsewhere.MatchString))
}

// storedSettings has a field for each kind of job.
func storedSettings() promise.Form {
	fields := []reflect.StructField{{Name: "Versions", Type: reflect.TypeFor[string](), Tag: `json:"versions,omitempty"`}}
	for name, settings := range jobs.Kinds() {
		fields = append(fields, reflect.StructField{Name: settings.Name(), Type: settings, Tag: reflect.StructTag(`json:"` + name + `,omitempty"`)})
	}
	return promise.Form{Of: reflect.TypeFor[jobs.Settings](), Is: reflect.StructOf(fields)}
}
