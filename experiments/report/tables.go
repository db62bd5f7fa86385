package report

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// The tables of studies and of comparisons share these notes.
const (
	rateNote = "A rate is the target's error on the adversarial examples, " +
		"among the images that it classifies correctly when clean."
	errorAllNote = "Other toolkits call this the success rate. " +
		"It counts the images that the target misclassifies when clean, too."
	intervalsFoot = "In brackets: 95% intervals."
)

// A line is a model under one attack, with a trial for each target.
type line struct {
	*model
	evalAttack string
	targets    []trial
}

func lines(models []*model) (all []line) {
	for _, m := range models {
		if m.trials == nil {
			all = append(all, line{model: m})
		}
		for _, targets := range lists.GroupBy(m.trials, func(t trial) string { return t.evalAttack }) {
			all = append(all, line{m, targets[0].evalAttack, targets})
		}
	}
	return all
}

// identify starts a row with what tells a model from the others.
func (s *study) identify(m *model) table.Row {
	regulariser := m.regulariser()
	if chosen := len(lists.Where(m.seeds, isChosen)); chosen == len(m.seeds) {
		regulariser += " (chosen)"
	} else if chosen > 0 {
		regulariser += fmt.Sprintf(" (chosen by %d of %d seeds)", chosen, len(m.seeds))
	}
	heading := "Regulariser"
	if s.hasVariants() {
		heading = "Variant"
	}
	row := table.Row{
		table.Plain("dataset", "Data", m.Dataset), table.Plain("arch", "Network", m.Arch),
		table.Plain("attack", "Attack", m.attack), table.Plain("regulariser", heading, regulariser),
	}
	if slices.ContainsFunc(s.Study.Beta, func(b jobs.Beta) bool { return !b.Unclipped() }) {
		row = append(row, table.Plain("clipped_norm", "Clipped norm", orNil(&m.norm, m.norm != "")))
	}
	return row
}

// evalAttackCell names the attack that targets see, in a study where that may not be a model's own.
func (s *study) evalAttackCell(name string) table.Row {
	if len(s.Study.EvalAttacks) == 0 && !slices.ContainsFunc(s.Study.Variants, replacesAttack) {
		return nil
	}
	return table.Row{table.Plain("eval_attack", "Attack shown", name)}
}

func (s *study) seedsCell(m *model) table.Row {
	if len(s.Study.Seeds) < 2 {
		return nil
	}
	return table.Row{table.Plain("seeds", "Seeds", m.seedsDone())}
}

// byTarget makes a table with a line for each model and attack: the model's own cells, then a cell for each target.
func (s *study) byTarget(title string, models []*model, own func(*model) table.Row, onTarget func(trial) table.Cell, notes ...string) table.Table {
	t := table.Table{Title: title, Notes: append(notes, s.intervalNote()), Rows: lists.Each(lines(models), func(l line) table.Row {
		return slices.Concat(s.identify(l.model), s.evalAttackCell(l.evalAttack), s.seedsCell(l.model), own(l.model), lists.Each(l.targets, func(t trial) table.Cell {
			return onTarget(t).Marked("white_box", t.whiteBox())
		}))
	})}
	if slices.ContainsFunc(models, func(m *model) bool { return slices.ContainsFunc(m.trials, trial.whiteBox) }) {
		t.Foot = []string{"* White-box: the target is the substitute itself. Such cells are left out of means and correlations."}
	}
	if slices.ContainsFunc(slices.Concat(t.Rows...), func(c table.Cell) bool { return c.Interval != nil }) {
		t.Foot = append(t.Foot, intervalsFoot)
	}
	t.Foot = append(t.Foot, emptyCells(models)...)
	return t
}

// emptyCells says why some models' rows lack values or intervals.
func emptyCells(models []*model) (foot []string) {
	if slices.ContainsFunc(models, func(m *model) bool { return m.finished && !m.oneSeed }) {
		foot = append(foot, "A model from a file is one network in every seed, so it has no interval and no p.")
	}
	if slices.ContainsFunc(models, func(m *model) bool { return m.collapsed() || m.baseline != nil && m.baseline.collapsed() }) {
		foot = append(foot, "A network that predicts one class is left out.")
	}
	return foot
}

func (s *study) intervalNote() string {
	if len(s.Study.Seeds) < 2 {
		return "The intervals are Wilson's, at 95%. They cover the choice of images, and not the randomness of training, as there is one seed."
	}
	return "Each value is the mean of the seeds that have it, with Student's 95% interval. " +
		"It covers the randomness of training, and not the choice of test set, which the seeds share."
}

func genErrCell(m *model) table.Row {
	return table.Row{cell("gen_err", "Gen. Err.", m.genErr(), percent)}
}

func accuracyCells(m *model) table.Row {
	return append(table.Row{
		table.Number("train_acc", "Train", m.share(func(sub *substitute) eval.Rate { return sub.TrainAccuracy }).Value, percent),
		table.Number("test_acc", "Test", m.share(func(sub *substitute) eval.Rate { return sub.TestAccuracy }).Value, percent),
	}, genErrCell(m)...)
}

func rateCell(t trial) table.Cell {
	return cell("rate_"+t.target, "Rate on "+t.target, t.rate(), percent)
}

// transferTable is Wang and Farnia's Tables 3 and 5 to 7.
func (s *study) transferTable() table.Table {
	accuracies := "Train and Test are a network's accuracies under its own attack, and Gen. Err. is their difference."
	if slices.ContainsFunc(s.models, fromFile) {
		accuracies += " For a model that another program trained, they take the study's training images as its own."
	}
	t := s.byTarget("Generalization", s.models, accuracyCells, rateCell, accuracies)
	if s.Targets != nil {
		t.Title += " and transfer"
		t.Notes = slices.Insert(t.Notes, 1, rateNote)
	}
	if slices.ContainsFunc(s.models, func(m *model) bool { return !m.Attack.IsNone() }) {
		t.Foot = append(t.Foot, "Train and Test, under an attack, are upper bounds on robust accuracy.")
	}
	return t
}

// withBaselines lists the models that are picked, and their unregularised baselines.
func (s *study) withBaselines(picked func(*model) bool) []*model {
	wanted := map[*model]bool{}
	for _, m := range lists.Where(s.models, picked) {
		wanted[m], wanted[m.baseline] = true, true
	}
	return lists.Where(s.models, func(m *model) bool { return wanted[m] })
}

// chosenTable is Wang and Farnia's Table 1.
func (s *study) chosenTable() table.Table {
	var models []*model
	for _, m := range s.chosen {
		if m.baseline != nil && !slices.Contains(models, m.baseline) {
			models = append(models, m.baseline)
		}
		models = append(models, m)
	}
	return s.byTarget("With and without clipping, at the chosen β", models, genErrCell, rateCell,
		"Each seed chooses the β with the highest transfer rate on its own validation images. Where seeds differ, each one's β is listed.")
}

// earlyStopTable is Wang and Farnia's Table 2.
func (s *study) earlyStopTable() table.Table {
	own := func(m *model) table.Row {
		return append(table.Row{table.Number("epoch", "Epoch", m.mean(epochKept).Value, tenths)}, genErrCell(m)...)
	}
	return s.byTarget("With and without early stopping", s.withBaselines(func(m *model) bool { return m.EarlyStop }), own, rateCell,
		"Early stopping keeps the epoch of best validation accuracy under the attack.")
}

func (s *study) attacked() []*model {
	return lists.Where(s.models, func(m *model) bool { return m.trials != nil })
}

func (s *study) errorTable() table.Table {
	return s.byTarget("Error over all images", s.attacked(), func(*model) table.Row { return nil }, func(t trial) table.Cell {
		return cell("error_all_"+t.target, "Error of "+t.target, t.share(func(t *transfer) eval.Rate { return t.ErrorAll }), percent)
	}, errorAllNote)
}

func (s *study) attackGenErrTable() table.Table {
	if !s.Study.AttackGenErr {
		return table.Table{}
	}
	t := s.byTarget("Generalization error of the attack", s.attacked(), func(*model) table.Row { return nil }, func(t trial) table.Cell {
		mean := t.mean(func(sub *substitute) *float64 { return sub.Transfers[t.index].AttackGenErr })
		return cell("attack_gen_err_"+t.target, "On "+t.target, mean, plain)
	})
	t.Notes = []string{"Wang and Farnia's Definition 1: the cross-entropy that a retrained target reaches on the attacked training images, " +
		"less that on new attacked images. It is usually negative."}
	return t
}

func (s *study) correlationTable() table.Table {
	all := s.correlations()
	return table.Table{
		Title: "Rank correlation with the transfer rate",
		Notes: []string{
			"Kendall's tau-b over these networks and regularisers, each the mean of its seeds. Wang and Farnia expect it to be negative for Gen. Err.",
			"The two-sided p takes the substitutes as independent, though an early-stopped one shares its run with its baseline. " +
				"Where several networks are ranked together, their differences can outweigh the regularisers'.",
			"Fewer than five substitutes are too few to tell: no order of them gives p < 0.05. White-box cells are left out.",
		},
		Foot: []string{"p is " + holm(len(all), "correlation") + "."},
		Rows: lists.Each(all, func(c correlation) table.Row {
			first := c.trials[0]
			return slices.Concat(
				table.Row{table.Plain("dataset", "Data", first.Dataset), table.Plain("attack", "Attack", first.attack)},
				s.evalAttackCell(first.evalAttack),
				table.Row{
					table.Plain("target", "Target", first.target), table.Plain("measure", "Measure", c.predictor),
					table.Plain("n", "Substitutes", c.n), cell("tau_b", "τ", c.Estimate, plain), table.Number("p", "p", c.P, pValue),
				})
		}),
	}
}

func (s *study) targetTable() table.Table {
	targets := lists.GroupBy(s.Targets, func(t *results.Target) [2]string { return [2]string{t.Dataset, t.Name} })
	return table.Table{
		Title: "The targets' accuracy on clean images", Notes: []string{s.intervalNote()},
		Rows: lists.Each(targets, func(seeds []*results.Target) table.Row {
			file := network(s.Study.Targets, seeds[0].Name).OneFile()
			accuracy := meanRate(lists.Each(seeds, func(t *results.Target) eval.Rate { return t.Accuracy }), file)
			return table.Row{
				table.Plain("dataset", "Data", seeds[0].Dataset), table.Plain("target", "Target", seeds[0].Name),
				cell("accuracy", "Accuracy", accuracy, percent),
			}
		}),
	}
}
