package report

import (
	"cmp"
	_ "embed"
	"encoding/csv"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/label"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

//go:embed published.csv
var publishedCSV string

// A publishedRow is a row of one of Wang and Farnia's tables.
type publishedRow struct {
	table  string
	key    []string   // data set, network, attack, norm, and β or early_stop
	values []*float64 // train, test, Gen. Err., and the rate on each of paperTargets
}

var paperTargets = []string{"vgg16", "resnet18"}

var publishedRows = sync.OnceValue(func() []publishedRow {
	reader := csv.NewReader(strings.NewReader(publishedCSV))
	reader.Comment = '#'
	records, _ := reader.ReadAll() // it is embedded, and a test counts its rows
	return lists.Each(records[1:], func(record []string) publishedRow {
		return publishedRow{record[0], record[1:6], lists.Each(record[6:], func(field string) *float64 {
			if value, err := strconv.ParseFloat(field, 64); err == nil {
				return &value
			}
			return nil
		})}
	})
})

// published finds a model's rows. The paper has two unregularised baselines: Table 3's is for early stopping.
func (s *study) published(m *model) []publishedRow {
	if m.norm == "operator" || isVariant(m) { // The paper's figures fit clipping of the kernel, and no other change.
		return nil
	}
	regulariser := m.Beta.String()
	if m.EarlyStop {
		regulariser = "early_stop"
	}
	key := []string{m.Dataset, network(s.Study.Substitutes, m.Arch).Arch, m.Attack.Name, string(m.Attack.Norm), regulariser}
	rows := lists.Where(publishedRows(), func(row publishedRow) bool { return slices.Equal(row.key, key) })
	if both := len(s.Study.Beta) > 1 && s.Study.EarlyStop; len(rows) > 1 && !both {
		return lists.Where(rows, func(row publishedRow) bool { return (row.table == "3") == s.Study.EarlyStop })
	}
	return rows
}

// paperTarget is the place in paperTargets of the target of the same family, or −1.
func (s *study) paperTarget(t trial) int {
	family := func(arch string) string { return strings.TrimRight(arch, "0123456789") }
	return slices.Index(lists.Each(paperTargets, family), family(network(s.Study.Targets, t.target).Arch))
}

// publishedTable puts each of the paper's rows under ours.
func (s *study) publishedTable() table.Table {
	t := table.Table{Title: "Beside Wang and Farnia's published figures"}
	var differing []string
	for _, l := range lines(s.models) {
		rows := s.published(l.model)
		if len(rows) == 0 || l.targets != nil && l.evalAttack != l.attack {
			continue
		}
		targets := lists.Where(blackBox(l.targets), func(t trial) bool { return s.paperTarget(t) >= 0 })
		differences, mark := s.differences(l.model, targets), ""
		if differing = append(differing, differences...); differences != nil {
			mark = " †"
		}
		ours := slices.Concat(accuracyCells(l.model), lists.Each(targets, rateCell))
		t.Rows = append(t.Rows, slices.Concat(s.identify(l.model), table.Row{table.Plain("source", "Source", "this run")}, ours))
		for _, row := range rows {
			values := slices.Concat(row.values[:3], lists.Each(targets, func(t trial) *float64 { return row.values[3+s.paperTarget(t)] }))
			theirs := append(s.identify(l.model), table.Plain("source", "Source", "their Table "+row.table+mark))
			theirs[3].Value = l.regulariser() // which β was chosen is this run's finding
			for i, value := range values {
				theirs = append(theirs, table.Number(ours[i].Key, ours[i].Heading, value, percent))
			}
			t.Rows = append(t.Rows, theirs)
		}
	}
	if differing != nil {
		t.Notes = []string{"† The settings differ from the paper's: " + strings.Join(distinct(differing, func(d string) string { return d }), "; ") + "."}
	}
	if slices.ContainsFunc(s.models, func(m *model) bool { return m.norm == "operator" }) {
		t.Notes = append(t.Notes, "The paper's clipped rows fit clipping of the flattened kernel, so they are not set beside this run's, "+
			"which clip the operator; clip_kernel: true takes the paper's reading.")
	}
	t.Notes = append(t.Notes, "The paper's targets are VGG-16 and ResNet-18. It does not state its learning rate or its networks' layers. "+
		"Its figures that repeat other rows, or seem to have their targets swapped, are left out.")
	return t
}

// differences lists how a model's settings depart from the paper's.
func (s *study) differences(m *model, targets []trial) (list []string) {
	differ := func(differs bool, format string, args ...any) {
		if differs {
			list = append(list, fmt.Sprintf(format, args...))
		}
	}
	half := map[string]int{"cifar10": 25000, "cifar100": 25000, "svhn": 73257 / 2}[m.Dataset]
	images := cmp.Or(m.TrainAccuracy.Of, s.Study.Images.Train, half)
	differ(math.Abs(float64(images-half)) > 10, "%d training images of %s, not %d", images, m.Dataset, half) // halves of each class are rounded
	differ(s.Study.Images.Report > 0 || s.Study.Images.Validation > 0 || s.Study.Images.WholeTest, "another choice of test images")
	differ(m.Axes != nil || len(m.Axes) > 0, "further regularisers")

	eps := attacks.Size{Value: 5, Percent: true}
	if m.Attack.Norm == attacks.Linf {
		eps = attacks.Size{Value: 8.0 / 255}
	}
	paperAttack, _ := attacks.Settings{Name: m.Attack.Name, Norm: m.Attack.Norm, Eps: &eps}.Resolve() // the defaults are the paper's
	paperRecipe, _ := train.Settings{}.Resolve()
	depart := func(what string, own, papers any) {
		changed := label.Differences(own, papers)
		differ(changed != nil, "%s has %s", what, strings.Join(changed, ", "))
	}
	depart(m.Attack.Name, m.Attack, paperAttack)
	compare := func(n experiments.Network, arch string) {
		depart(n.Name, n.Spec, models.Spec{Arch: arch})
		paperRecipe.LR = n.Training.LR // The paper states none.
		depart(n.Name+"'s training", n.Training, paperRecipe)
		differ(!reflect.ValueOf(n.Normalization).IsZero(), "%s has its own normalisation", n.Name)
	}
	own := network(s.Study.Substitutes, m.Arch)
	compare(own, own.Arch)
	for _, t := range targets {
		target := network(s.Study.Targets, t.target)
		compare(target, paperTargets[s.paperTarget(t)])
		differ(slices.ContainsFunc(target.Attacks, func(a attacks.Settings) bool { return !a.IsNone() }), "%s is trained under attack", target.Name)
	}
	differ(slices.ContainsFunc(s.Study.Data, func(d experiments.Dataset) bool { return d.Name == m.Dataset && d.Resize != 0 && d.Resize != 32 }), "resized images")
	return list
}

// publishedBounds is a column of Xiao, Sun and Luo's Table 1, in the order of contrastTable's, or nil.
func publishedBounds(dataset string) []stats.Estimate {
	column, found := map[string][4]float64{ // the standard gap and bound, then the robust ones
		"mnist":    {0.0113, 1.33e4, 0.0967, 3.23e4},
		"cifar10":  {0.0921, 1.34e9, 0.5141, 5.97e10},
		"cifar100": {0.2361, 3.41e11, 0.7882, 1.66e13},
	}[dataset]
	if !found {
		return nil
	}
	return []stats.Estimate{{Value: &column[0]}, {Value: new(math.Log10(column[1]))}, {Value: &column[2]}, {}, {Value: new(math.Log10(column[3]))}, {}, {}}
}
