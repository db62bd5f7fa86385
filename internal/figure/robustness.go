package figure

import (
	"cmp"
	"slices"
	"strings"
)

// Curve draws accuracy (Y, from 0 to 1) against ε (X, in pixel units). The
// series need only their Points, and a Name if there are several.
func Curve(norm string, series ...Series) Figure {
	panel := Panel{X: Axis{Label: budget(norm)}, Y: Axis{Label: "Accuracy under attack", Include: []float64{0, 1}}}
	for i, s := range series {
		points := slices.SortedFunc(slices.Values(s.Points), func(a, b Point) int { return cmp.Compare(a.X, b.X) })
		panel.Series = append(panel.Series, Series{Name: s.Name, Style: i, Points: points, Line: true, Markers: true})
	}
	return Chart(1, panel)
}

// A Budget is an ε, with the accuracies that are certified and left by an attack there.
type Budget = struct {
	Eps       float64 `json:"eps"`
	Certified float64 `json:"certified"`
	Attacked  float64 `json:"attacked"`
}

// Bracket draws the certified and the attacked accuracy against ε, on the images of a split.
func Bracket[B ~Budget](title, norm, split string, budgets []B) Panel {
	between := Series{Name: "robust accuracy lies here", Style: Black, Band: true}
	attacked := Series{Name: "attacked", Style: 1, Line: true, Dashed: true}
	certified := Series{Name: "certified", Line: true}
	add := func(eps, low, high float64) {
		between.Points = append(between.Points, Point{eps, low, low, high})
		attacked.Points = append(attacked.Points, Point{X: eps, Y: high})
		certified.Points = append(certified.Points, Point{X: eps, Y: low})
	}
	for i := range budgets {
		p := Budget(budgets[i])
		if i > 0 { // between two budgets, only the larger's certificate and the smaller's attack hold
			before := Budget(budgets[i-1])
			add(before.Eps, p.Certified, before.Attacked)
			add(p.Eps, p.Certified, before.Attacked)
		}
		add(p.Eps, p.Certified, p.Attacked)
	}
	return Panel{
		Title: title, Series: []Series{between, certified, attacked},
		X: Axis{Label: budget(norm), Log: true}, Y: Axis{Label: "Accuracy on " + split + " images", Include: []float64{0}},
	}
}

func budget(norm string) string {
	return "ε (L" + strings.Replace(strings.TrimPrefix(norm, "l"), "inf", "∞", 1) + ", pixels in [0,1])"
}
