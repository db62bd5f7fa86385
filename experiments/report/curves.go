package report

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/train"
)

var epochAxis = figure.Axis{Label: "Epoch", Whole: true}

const firstSeedOnly = "Each is of the first seed that has the result."

func (s *study) seedCaption(caption string) string {
	if len(s.Study.Seeds) > 1 {
		return caption + " " + firstSeedOnly
	}
	return caption
}

// record is the training run of a model's first seed that has begun, or an empty one.
func (m *model) record() *train.Record {
	if sub := m.firstSeed(func(sub *substitute) bool { return sub.Training != nil }); sub != nil {
		return sub.Training
	}
	return &train.Record{}
}

func overEpochs(record *train.Record, measure func(train.Epoch) *float64) (points []figure.Point) {
	for _, e := range record.History {
		points = append(points, point(new(float64(e.Epoch)), stats.Estimate{Value: measure(e)})...)
	}
	return points
}

// runs lists the models that have a training run of their own.
func (s *study) runs() []*model {
	return lists.Where(s.models, func(m *model) bool { return !m.EarlyStop && m.record().History != nil })
}

func (s *study) trainingPlots() (plots []plot) {
	regularisers := distinct(s.models, (*model).regulariser)
	// Curves differ only in colour, so a figure takes no more regularisers than there are colours.
	page := func(m *model) string {
		return fmt.Sprint(m.setting(), " ", slices.Index(regularisers, m.regulariser())/figure.Colors)
	}
	for _, setting := range lists.GroupBy(s.runs(), page) {
		var panels []figure.Panel
		for _, models := range lists.GroupBy(setting, arch) {
			accuracy := figure.Panel{Title: models[0].Arch, X: epochAxis, Y: figure.Percentages("Accuracy", 1)}
			loss := figure.Panel{Title: models[0].Arch, X: epochAxis, Y: figure.Axis{Label: "Training loss", Include: []float64{0}}}
			var marks []figure.Series
			for _, m := range models {
				record, curve := m.record(), figure.Series{Name: m.regulariser(), Style: slices.Index(regularisers, m.regulariser()), Line: true}
				curve.Points = overEpochs(record, func(e train.Epoch) *float64 { return &e.Loss })
				loss.Series = append(loss.Series, curve)
				curve.Points = overEpochs(record, func(e train.Epoch) *float64 { return &e.Accuracy })
				accuracy.Series = append(accuracy.Series, curve)
				if curve.Points = overEpochs(record, func(e train.Epoch) *float64 { return e.ValidationAccuracy }); curve.Points != nil {
					curve.Name, curve.Dashed = curve.Name+", validation", true
					accuracy.Series = append(accuracy.Series, curve)
				}
				if best := record.Best; s.Study.EarlyStop && best.Epoch > 0 {
					at := figure.Point{X: float64(best.Epoch), Y: best.Accuracy}
					marks = append(marks, figure.Series{Style: figure.Black, Line: true, Dashed: true, Points: []figure.Point{{X: at.X}, at}},
						figure.Series{Name: "early stop", Style: figure.Black, Markers: true, Hollow: true, Points: []figure.Point{at}})
				}
			}
			accuracy.Series = append(accuracy.Series, marks...)
			panels = append(panels, accuracy, loss)
		}
		plots = append(plots, chart("training "+setting[0].setting(), "Training: "+setting[0].setting(),
			s.seedCaption("Solid lines are means over each epoch's batches, as they were trained on. "+
				"An accuracy under an attack is an upper bound on robust accuracy."), panels)...)
	}
	return plots
}

func dataset(m *model) string { return m.Dataset }

// phiPlots has a panel for each regulariser, and in it a curve for each network and attack.
func (s *study) phiPlots() (plots []plot) {
	name := func(m *model) string { return m.Arch + ", " + m.trainedWith() }
	names := distinct(s.models, name)
	for _, models := range lists.GroupBy(lists.Where(s.runs(), func(m *model) bool { return !m.collapsed() }), dataset) {
		alike := lists.GroupBy(models, (*model).regulariser)
		panels := lists.Each(alike, func(models []*model) figure.Panel {
			panel := figure.Panel{X: epochAxis, Y: figure.Axis{Label: "log10 Φ"}, Series: lists.Each(models, func(m *model) figure.Series {
				return figure.Series{Name: name(m), Style: slices.Index(names, name(m)), Line: true, Dashed: m.Attack.IsNone(), Points: overEpochs(m.record(), phiOf)}
			})}
			if len(alike) > 1 {
				panel.Title = models[0].regulariser()
			}
			return panel
		})
		plots = append(plots, chart("phi "+models[0].Dataset, "Φ over the epochs: "+models[0].Dataset,
			s.seedCaption("Φ is the spectral complexity of Xiao, Sun and Luo's equation 1, also in a residual network. It changes with the input's normalisation."), panels)...)
	}
	return plots
}

func phiOf(e train.Epoch) *float64 {
	if phi, measured := e.Measures["log10_phi"]; measured {
		return &phi
	}
	return nil
}

// byModel draws a panel for each model whose bounds give one, in figures that fit a page.
func (s *study) byModel(name, title, caption string, draw func(title string, r *bounds.Report) []figure.Panel) (plots []plot) {
	for _, models := range lists.GroupBy(s.models, dataset) {
		var panels []figure.Panel
		for _, m := range models {
			if sub := m.firstSeed(hasBounds); sub != nil {
				panels = append(panels, draw(fmt.Sprintf("%s, %s, %s", m.Arch, m.trainedWith(), m.regulariser()), sub.Bounds)...)
			}
		}
		for page := range slices.Chunk(panels, 3) {
			plots = append(plots, chart(name+" "+models[0].Dataset, title+": "+models[0].Dataset, s.seedCaption(caption), page)...)
		}
	}
	return plots
}

func (s *study) marginPlots() []plot {
	const caption = "A margin is the true class's logit less the largest other, so a curve's height at 0 is the error."
	return s.byModel("margins", "Margin distributions", caption, func(title string, r *bounds.Report) []figure.Panel {
		panel := figure.Panel{Title: title, X: figure.Axis{Label: "Margin"}, Y: figure.Percentages("Images at or below")}
		for style, margins := range []*bounds.Margins{&r.Clean, r.Robust} {
			if kind := []string{"clean", "robust"}[style]; margins != nil {
				panel.Series = append(panel.Series, figure.Series{Name: kind + ", training", Style: style, Line: true, Points: cumulative(margins.Train)})
				if margins.Test != nil {
					panel.Series = append(panel.Series, figure.Series{Name: kind + ", test", Style: style, Line: true, Dashed: true, Points: cumulative(*margins.Test)})
				}
			}
		}
		return []figure.Panel{panel}
	})
}

func cumulative(d bounds.Distribution) (points []figure.Point) {
	for i, margin := range d.Percentiles {
		points = append(points, figure.Point{X: margin, Y: float64(i) / float64(len(d.Percentiles)-1)})
	}
	return points
}

func (s *study) accuracyBoundPlots() []plot {
	const caption = "The certified accuracy, by the best of the Lipschitz bound, IBP and CROWN that applies, is a lower bound on it. " +
		"The accuracy under an attack is an upper bound."
	return s.byModel("bracket", "Robust accuracy against ε", caption, func(title string, r *bounds.Report) []figure.Panel {
		if r.Bracket == nil {
			return nil
		}
		return []figure.Panel{figure.AccuracyBounds(title, string(r.Bracket.Norm), r.Bracket.Split, r.Bracket.Points)}
	})
}
