package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
)

// A plot is a figure, with words for its files' name and for under it.
type plot struct {
	figure.Figure
	name, title, caption string
}

// chart leaves a figure out if it has no points.
func chart(name, title, caption string, panels []figure.Panel) []plot {
	for _, panel := range panels {
		if slices.ContainsFunc(panel.Series, func(s figure.Series) bool { return len(s.Points) > 0 }) {
			return []plot{{figure.Chart(panels...), name, title, caption}}
		}
	}
	return nil
}

// point is an estimate at x, or no point if either is undefined.
func point(x *float64, y stats.Estimate) []figure.Point {
	if x == nil || y.Value == nil {
		return nil
	}
	interval := cmp.Or(y.Interval, &[2]float64{})
	return []figure.Point{{X: *x, Y: *y.Value, Low: interval[0], High: interval[1]}}
}

// scenes groups the lines that share their data and attacks, and so a figure.
func (s *study) scenes() [][]line {
	return lists.GroupBy(lines(s.models), func(l line) [3]string { return [3]string{l.Dataset, l.attack, l.evalAttack} })
}

func (l line) scene() string {
	if l.evalAttack != "" && l.evalAttack != l.attack {
		return l.setting() + ", attacked with " + l.evalAttack
	}
	return l.setting()
}

func (m *model) setting() string { return m.Dataset + ", " + m.trainedWith() }

func (m *model) trainedWith() string {
	if m.Attack.IsNone() && !m.network.External() {
		return "clean training"
	}
	return m.attack
}

func arch(m *model) string { return m.Arch }

// betaPlots is Wang and Farnia's Figure 1.
func (s *study) betaPlots() (plots []plot) {
	for _, scene := range s.scenes() {
		scene = lists.Where(scene, func(l line) bool { return !isVariant(l.model) })
		axis, place, name := s.regulariserAxis(lists.Each(scene, func(l line) *model { return l.model }))
		if len(axis.Names) < 2 {
			continue
		}
		curves := lists.GroupBy(scene, func(l line) string { return name(l.model) })
		panel := func(title, label string, measure func(line) stats.Estimate) figure.Panel {
			p := figure.Panel{Title: title, X: axis, Y: figure.Percentages(label)}
			for style, curve := range curves {
				swept := figure.Series{Name: name(curve[0].model), Style: style, Line: len(s.Study.Beta) > 1, Markers: true}
				stopped := figure.Series{Style: style, Markers: true, Hollow: true}
				aside := 0.3 * (float64(style) - float64(len(curves)-1)/2) / float64(len(curves)) // so that intervals do not hide each other
				for _, l := range curve {
					if at := point(new(place(l.model)+aside), measure(l)); l.EarlyStop {
						stopped.Points = append(stopped.Points, at...)
					} else {
						swept.Points = append(swept.Points, at...)
					}
				}
				slices.SortFunc(swept.Points, func(a, b figure.Point) int { return cmp.Compare(a.X, b.X) })
				p.Series = append(p.Series, swept, stopped)
			}
			return p
		}
		panels := []figure.Panel{panel("Substitute", "Gen. Err.", func(l line) stats.Estimate { return l.genErr() })}
		for i, t := range scene[0].targets {
			panels = append(panels, panel("Target "+t.target, "Transfer rate", func(l line) stats.Estimate {
				if l.targets[i].whiteBox() {
					return stats.Estimate{}
				}
				return l.targets[i].rate()
			}))
		}
		caption := "Bars are 95% intervals."
		if i := slices.IndexFunc(scene, func(l line) bool { return l.norm != "" }); i >= 0 {
			caption += " β bounds each " + scene[i].norm + "'s norm."
		}
		if s.Study.EarlyStop {
			caption += " ES is early stopping."
		}
		plots = append(plots, chart("regularisers "+scene[0].scene(), "Generalization and transfer against the regulariser: "+scene[0].scene(), caption, panels)...)
	}
	return plots
}

// regulariserAxis lays out rising β and then early stopping, with a curve for
// each network and further regulariser. With one β it lays out every regulariser.
func (s *study) regulariserAxis(models []*model) (axis figure.Axis, place func(*model) float64, curve func(*model) string) {
	label := func(m *model) string { return strings.Replace(m.regulariser(), "early stop", "ES", 1) }
	if axis.Label, curve = "Regulariser", arch; len(s.Study.Beta) > 1 {
		axis.Label = "β"
		label = func(m *model) string {
			return strings.TrimPrefix(strings.Split(strings.Replace(m.Regulariser(), "β=inf, early stop", "ES", 1), ",")[0], "β=")
		}
		curve = func(m *model) string {
			rest := m.Condition
			rest.Beta, rest.EarlyStop = jobs.Beta{}, false
			return m.Arch + strings.TrimPrefix(rest.Regulariser(), "β=inf")
		}
		slices.SortStableFunc(models, func(a, b *model) int { return a.Beta.Compare(b.Beta) })
	}
	labels := distinct(models, label)
	axis.Names = lists.Each(labels, func(name string) string { return strings.Replace(name, "inf", "∞", 1) })
	return axis, func(m *model) float64 { return float64(slices.Index(labels, label(m))) }, curve
}

const gapLabel = "Gen. Err. (%)"

// gapPlots draws each predictor against the transfer rate.
func (s *study) gapPlots() (plots []plot) {
	regularisers, title := distinct(s.models, (*model).regulariser), "Gap against transfer: "
	if s.Study.Measures {
		title = "Each measure against transfer: "
	}
	for _, scene := range lists.Where(s.scenes(), func(scene []line) bool { return len(scene) > 1 }) {
		networks := distinct(scene, line.family)
		var panels []figure.Panel
		for _, p := range s.predictors() {
			for i, t := range scene[0].targets {
				trials := blackBox(lists.Each(scene, func(l line) trial { return l.targets[i] }))
				panel := figure.Panel{Title: "Target " + t.target, Y: figure.Percentages("Transfer rate")}
				panel.X = figure.Axis{Label: p.axis, Percent: p.axis == gapLabel}
				if tau := p.correlate(trials); tau.Value != nil {
					panel.Title += fmt.Sprintf(" (τ = %.2f)", *tau.Value)
				}
				panel.Series = lists.Each(trials, func(t trial) figure.Series {
					n := slices.Index(networks, t.family())
					series := figure.Series{
						Name: t.regulariser(), Points: point(t.meanOf(p.measure).Value, t.rate()), Markers: true,
						Style: slices.Index(regularisers, t.regulariser()) + n/2*len(regularisers), Hollow: n%2 == 1,
					}
					if len(networks) > 1 {
						series.Name = t.family() + ", " + series.Name
					}
					return series
				})
				panels = append(panels, panel)
			}
		}
		plots = append(plots, chart("gap "+scene[0].scene(), title+scene[0].scene(),
			"A point is a substitute, and its bar the 95% interval of its rate. τ is Kendall's tau-b. White-box cells are left out.", panels)...)
	}
	return plots
}
