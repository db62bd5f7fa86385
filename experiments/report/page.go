package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/internal/yamlx"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"yaml": func(value any) (string, error) {
		text, err := yamlx.Marshal(value)
		return string(text), err
	},
	"format":   func(ending string) string { return strings.ToUpper(ending[1:]) },
	"progress": (*Summary).progress,
	"version":  version.String,
}).Parse(pageText))

// page is what report.html shows.
type page struct {
	*Summary
	Run        *results.Results
	Sections   []section
	BoundNotes []modelNotes
}

type section struct {
	Name     string
	Exhibits []exhibit
}

// An exhibit is a table or a figure, which is also in a file of each format.
type exhibit struct {
	Title   string
	Notes   []string
	Rows    []table.Row
	Image   template.URL
	Path    string
	Formats []string
}

// modelNotes says how far one substitute's bounds can be trusted.
type modelNotes struct {
	Model string
	Notes []bounds.Note
}

func (s *study) notesOnBounds() []modelNotes {
	return lists.Each(lists.Where(s.networks(), hasBounds), func(sub *substitute) modelNotes { return modelNotes{s.name(sub), sub.Bounds.Notes} })
}

func (p page) write(w io.Writer) error { return pageTemplate.Execute(w, p) }

// Exact lists what the settings came to: budgets in pixel units, numbers of images, and precisions.
func (p page) Exact() (facts []string) {
	if p.Run.Comparison != nil {
		facts = newComparison(p.Run).facts()
	}
	for _, sub := range p.Run.Substitutes {
		if sub.Eps != nil {
			facts = append(facts, budget(sub.Dataset, sub.Attack, *sub.Eps))
		}
		for _, t := range lists.Where(sub.Transfers, func(t *transfer) bool { return t.Eps != nil }) {
			facts = append(facts, budget(sub.Dataset, t.Attack, *t.Eps))
		}
		if sub.TestAccuracy.Of > 0 && sub.TrainAccuracy.Of > 0 {
			facts = append(facts, fmt.Sprintf("%s is measured on %d training and %d test images, in fp32.", sub.Dataset, sub.TrainAccuracy.Of, sub.TestAccuracy.Of))
		}
		if sub.Precision != "" {
			facts = append(facts, fmt.Sprintf("%s is trained in %s.", sub.Arch, sub.Precision))
		}
	}
	return distinct(facts, func(fact string) string { return fact })
}

func budget(dataset string, attack attacks.Settings, eps float64) string {
	return fmt.Sprintf("On %s, %v has ε = %v in pixel units.", dataset, attack, eps)
}
