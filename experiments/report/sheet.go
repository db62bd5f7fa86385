package report

import (
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
)

const sheetImages = 4

// sheets shows, for each source, some examples of its attack that transfers best, and some of each saved set.
func (c comparison) sheets() (plots []plot, warnings []string) {
	sources := lists.GroupBy(lists.Where(c.Substitutes, (*substitute).IsAttack), sourceName)
	for _, row := range append(lists.Each(sources, bestOf), c.sets()...) {
		title := fmt.Sprintf("Examples from %s: %s within %s", row.Arch, c.attackName(row), budgetName(row))
		if !row.IsAttack() {
			title = "Examples of " + row.Arch
		}
		target := max(0, slices.IndexFunc(row.Transfers, func(t *transfer) bool { return !t.WhiteBox }))
		examples, err := row.Transfers[target].Examples(sheetImages)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("The examples of %s are left out: %v", row.Arch, err))
		} else if examples != nil {
			plots = append(plots, plot{
				figure.Sheet([]string{"Clean", "Example", "Perturbation"}, lists.Each(examples, sheetRow)),
				"examples " + row.Arch, title,
				fmt.Sprintf("Under the image and its example are the classes that %s gives them. The images are among those that it "+
					"classifies correctly when clean, and those that fool it come first. In a perturbation, grey is no change.", c.Comparison.Targets[target]),
			})
		}
	}
	return plots, warnings
}

func sheetRow(e results.Example) []figure.Captioned {
	largest := 1e-3
	for i, clean := range e.Clean {
		largest = max(largest, math.Abs(float64(e.Attacked[i]-clean)))
	}
	drawn := func(values []float32) image.Image {
		return picture(e.Shape, func(i int) float64 { return float64(values[i]) })
	}
	return []figure.Captioned{
		{Picture: drawn(e.Clean), Caption: e.Label},
		{Picture: drawn(e.Attacked), Caption: e.Predicted},
		{Picture: picture(e.Shape, func(i int) float64 { return 0.5 + float64(e.Attacked[i]-e.Clean[i])/(2*largest) }), Caption: "×" + short(0.5/largest)},
	}
}
