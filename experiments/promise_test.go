package experiments

import (
	"regexp"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/testkit/promise"
	"github.com/advgap/advgap/train"
)

func TestPromisedStudyKeys(t *testing.T) {
	promise.Kept(t, "study", promise.Fields(map[string]any{
		"study": Study{}, "network": Network{}, "recipe": train.Settings{}, "attack": attacks.Settings{},
	}))
}

func TestPromisedRunFolder(t *testing.T) {
	lines := promise.Fields(map[string]any{
		planFile: engine.Versioned[plan]{}, engine.JobFile: engine.Versioned[job]{}, engine.ResultFile: engine.Versioned[result]{}, historyFile: engine.Versioned[train.Record]{},
		"job": job{}, "images": source{}, "model": modelRef{}, "record": train.Record{},
		"study": Study{}, "recipe": train.Settings{}, "attack": attacks.Settings{}, "bounds": bounds.Report{},
	})
	elsewhere := regexp.MustCompile(`^(study|recipe|attack|bounds):`) // in study.txt and json.txt
	promise.Kept(t, "run-folder", slices.DeleteFunc(lines, elsewhere.MatchString))
}
