package bounds

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// check tests a property on the same cases at every run.
func check(t *testing.T, cases int, property func(*rapid.T, *torch.Session)) {
	t.Helper()
	testkit.OK(t, flag.Set("rapid.seed", "1"))
	testkit.OK(t, flag.Set("rapid.checks", fmt.Sprint(cases)))
	rapid.Check(t, func(t *rapid.T) { testkit.Run(t, func(s *torch.Session) { property(t, s) }) })
}

func draw(t *rapid.T, name string, low, high int) int { return rapid.IntRange(low, high).Draw(t, name) }

// measured returns the model's network with all its norms, and its Lipschitz bound.
func measured(t testkit.T, s *torch.Session, m *models.Model, convention Convention) (n *network, lnL float64) {
	t.Helper()
	n, err := fold(s, m, convention)
	testkit.OK(t, err)
	testkit.OK(t, n.estimate(context.Background()))
	lnL, err = n.prove(context.Background())
	testkit.OK(t, err)
	return n, lnL
}

// build makes a model with random weights, except those that are given.
func build(t testkit.T, s *torch.Session, input []int, given map[string][]float32, layers ...models.Layer) *models.Model {
	t.Helper()
	a := models.Architecture{Name: "test", Input: input, Layers: layers}
	testkit.OK(t, a.Validate())
	m := models.New(s, a, models.Normalization{})
	for key, values := range given {
		m.Weights[key] = torch.New(s, values, m.Weights[key].Shape()...)
	}
	return m
}

// labelled draws n images, each with the label that the model gives it.
func labelled(s *torch.Session, m *models.Model, n int) *data.Images {
	x := s.Rand(append([]int{n}, m.Architecture.Input...)...)
	labels := m.Freeze(torch.Float32)(x).ArgMax(1)
	return &data.Images{Shape: m.Architecture.InputShape(), Floats: torch.Values[float32](x), Labels: torch.Values[int](labels)}
}

func pgd(norm attacks.Norm, eps float64) attacks.Settings {
	return attacks.Settings{Name: "pgd", Norm: norm, Eps: &attacks.Size{Value: eps}}
}

// mustRun runs the task, and checks that its report survives JSON, which has no NaN.
func mustRun(t *testing.T, s *torch.Session, task Task) *Report {
	t.Helper()
	report, err := task.Run(t.Context(), s)
	testkit.OK(t, err)
	text, err := json.Marshal(report)
	testkit.OK(t, err)
	var read Report
	testkit.OK(t, json.Unmarshal(text, &read))
	if !reflect.DeepEqual(&read, report) {
		t.Fatalf("JSON changed the report:\n%+v\n%+v", read, *report)
	}
	return report
}

// noted reports whether a note of the given kind has all the parts.
func noted(r *Report, kind NoteKind, parts ...string) bool {
	for _, note := range r.Notes {
		matches := note.Kind == kind
		for _, part := range parts {
			matches = matches && strings.Contains(note.Text, part)
		}
		if matches {
			return true
		}
	}
	return false
}

func wantNote(t *testing.T, r *Report, kind NoteKind, parts ...string) {
	t.Helper()
	if !noted(r, kind, parts...) {
		t.Errorf("no %s note has %q: %v", kind, parts, r.Notes)
	}
}

// lnStretch is the Lipschitz bound of some layers on inputs of one shape.
func lnStretch(layer models.Layer, in []int, spectral map[string]float64) float64 {
	g := models.Architecture{Input: in, Layers: models.Sequence{layer}}.Graph()
	return graph.LnLipschitz(g.Nodes[0], spectral)(g.Output())
}
