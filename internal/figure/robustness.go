package figure

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// AgainstEps draws a share, from 0 to 1, against ε in pixel units. The series need only their Points, and a Name if there are several.
// One with no points is left out and still takes its style, so that each keeps its colour from figure to figure.
func AgainstEps(measure, norm string, series ...Series) Figure {
	panel := Panel{X: Axis{Label: budget(norm), Levels: norm == "linf"}, Y: Percentages(measure)}
	for i, s := range series {
		if len(s.Points) == 0 {
			continue
		}
		points := slices.SortedFunc(slices.Values(s.Points), func(a, b Point) int { return cmp.Compare(a.X, b.X) })
		panel.Series = append(panel.Series, Series{Name: s.Name, Style: i, Points: points, Line: true, Markers: true})
		for _, p := range points {
			panel.X.Levels = panel.X.Levels && inLevels(p.X)
		}
	}
	return Chart(panel)
}

// inLevels reports whether a budget is one that people write over 255, as they do not write 0.1.
func inLevels(eps float64) bool {
	whole := func(v float64) bool { return math.Abs(v-math.Round(v)) < 1e-6 }
	return eps == 0 || whole(4*255*eps) && !whole(100*eps)
}

// A Budget is an ε, with the accuracies that are certified and left by an attack there.
type Budget = struct {
	Eps       float64 `json:"eps"`
	Certified float64 `json:"certified"`
	Attacked  float64 `json:"attacked"`
}

// AccuracyBounds draws the certified and the attacked accuracy of a split against ε. They bound its robust accuracy.
func AccuracyBounds[B ~Budget](title, norm, split string, budgets []B) Panel {
	between := Series{Name: "robust accuracy lies here", Style: Black, Band: true}
	attacked := Series{Name: "attacked (upper bound)", Style: 1, Line: true, Dashed: true}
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
		X: Axis{Label: budget(norm), Log: true}, Y: Percentages("Accuracy, " + split),
	}
}

// Norm writes a norm's name as papers do.
func Norm(name string) string {
	return "L" + strings.Replace(strings.TrimPrefix(name, "l"), "inf", "∞", 1)
}

func budget(norm string) string { return "ε (" + Norm(norm) + ", pixels in [0,1])" }
