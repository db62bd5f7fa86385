// Package report turns a run's stored results into results.csv, report.html,
// and tables and figures for a paper. It needs no data and no device, and works
// on a run that is half done.
package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/ledger"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/table"
)

// A Summary is the gist of a written report.
type Summary struct {
	Name     string           `json:"name"`   // the study's
	Report   string           `json:"report"` // the path of report.html
	JobCount int              `json:"job_count"`
	Done     int              `json:"done"`
	Failed   int              `json:"failed"`
	Findings []string         `json:"findings"`
	Warnings []string         `json:"warnings"`
	Results  []map[string]any `json:"results"` // the rows of results.csv, with nil where a value is undefined

	Comparisons []Difference `json:"comparisons,omitempty"` // of a transfer table's rows

	tables []table.Table
}

// Write puts the report of a run folder in that folder, in place of any earlier one. It refuses to replace a file that no report wrote.
func Write(dir string) (*Summary, error) {
	planned, err := run.Open(dir)
	if err != nil {
		return nil, err
	}
	release, err := planned.Hold(context.Background())
	defer release()
	stored, unread := results.Read(planned)
	if err := cmp.Or(err, unread); err != nil {
		return nil, err
	}
	return WriteResults(dir, stored)
}

// WriteResults is [Write] for results that have been read.
func WriteResults(dir string, stored *results.Results) (*Summary, error) {
	s, out := arrange(stored), &folder{files: map[string][]byte{}}
	page := page{Run: stored, Summary: &Summary{
		Name: s.Study.Name, Report: filepath.Join(dir, pageFile), Warnings: s.warnings(),
		JobCount: len(s.Jobs), Done: len(s.jobsThatAre(run.Done)), Failed: len(s.jobsThatAre(run.Failed)),
	}}
	fill := s.fill
	if stored.Comparison != nil {
		fill = newComparison(stored).fill
	}
	fill(&page, out)
	rows := s.results()
	page.Results = rows.Records()
	page.Sections = lists.Where(page.Sections, func(s section) bool { return s.Exhibits != nil })
	if rows.Rows != nil {
		out.write("results.csv", rows.CSV)
	}
	if out.write(pageFile, page.write); out.err != nil {
		return page.Summary, out.err
	}
	return page.Summary, ledger.Replace(dir, out.files)
}

// fill puts a study's findings, tables and figures on a page and in a folder.
func (s *study) fill(p *page, out *folder) {
	galleries, warnings := s.galleries()
	p.Findings, p.Warnings, p.BoundNotes = slices.Insert(s.findings(), 0, s.certificateFindings()...), append(p.Warnings, warnings...), s.notesOnBounds()
	p.tables = []table.Table{s.transferTable(), s.contrastTable(), s.certificateTable(), s.variantTable(), s.rankingTable()}
	p.Sections = []section{
		{"Guarantees", out.table("certificates", p.tables[2])},
		{"Results", slices.Concat(
			out.table("variants", p.tables[3]), out.plots(s.variantPlots()), out.table("transfer", p.tables[0]), out.plots(s.betaPlots()),
			out.table("chosen-beta", s.chosenTable()), out.table("early-stop", s.earlyStopTable()), out.table("published", s.publishedTable()))},
		{"Measures", slices.Concat(out.table("ranking", p.tables[4]), out.table("measures", s.measureTable()))},
		{"Perturbations", out.plots(galleries)},
		{"Statistics", slices.Concat(
			out.table("paired", s.pairedTable()), out.table("rate-int", s.rateIntTable()), out.plots(s.gapPlots()),
			out.table("correlation", s.correlationTable()))},
		{"Targets", slices.Concat(
			out.table("targets", s.targetTable()), out.table("error-all", s.errorTable()), out.table("attack-gen-err", s.attackGenErrTable()))},
		{"Training", out.plots(s.trainingPlots())},
		{"Bounds", slices.Concat(
			out.table("standard-adversarial", p.tables[1]), out.table("bounds", s.boundTable()), out.table("transfer-bound", s.transferBoundTable()),
			out.plots(s.phiPlots()), out.plots(s.marginPlots()), out.plots(s.accuracyBoundPlots()))},
	}
}

// Print writes the main tables, with tabs between their columns, and the findings.
func (s *Summary) Print(w io.Writer) {
	for _, t := range lists.Where(s.tables, func(t table.Table) bool { return t.Rows != nil }) {
		condensed(t).Print(w, "")
		fmt.Fprintln(w)
		for _, note := range lists.Where(t.Notes, isFootnote) {
			fmt.Fprintf(w, "%s\n\n", note)
		}
	}
	for _, finding := range s.Findings {
		fmt.Fprintln(w, table.OneLine(finding))
	}
	if s.Done < s.JobCount {
		fmt.Fprintln(w, s.progress())
	}
	fmt.Fprintln(w, "Report:", s.Report)
}

func isFootnote(note string) bool { return strings.HasPrefix(note, "†") }

func (s *Summary) progress() string {
	return fmt.Sprintf("The run is unfinished: %d of %d jobs are done, and %d failed. %s stands for a value that is undefined or not yet measured.",
		s.Done, s.JobCount, s.Failed, table.Undefined)
}

func (s *study) jobsThatAre(state run.State) []run.JobStatus {
	return lists.Where(s.Jobs, func(j run.JobStatus) bool { return j.State == state })
}

// warnings lists what should make a reader doubt some of the numbers.
func (s *study) warnings() []string {
	all := append([]string{}, s.Warnings...)
	for _, j := range s.jobsThatAre(run.Failed) {
		all = append(all, fmt.Sprintf("Failed: %s: %s", j.Label, j.Cause))
	}
	if again := lists.Where(s.jobsThatAre(run.Waiting), func(j run.JobStatus) bool { return j.Cause != "" }); len(again) > 0 {
		all = append(all, fmt.Sprintf("Some numbers are from jobs that the next run does again. The first is %s: %s.", again[0].Label, again[0].Cause))
	}
	if s.Comparison != nil { // Its own warnings hold those of its rows.
		return all
	}
	for _, sub := range s.Substitutes {
		warnings := sub.Warnings
		if sub.Training != nil && !sub.EarlyStop {
			warnings = slices.Concat(sub.Training.Warnings, warnings)
		}
		all = append(all, lists.Each(warnings, func(warning string) string { return s.name(sub) + ": " + warning })...)
	}
	for _, t := range s.Targets {
		all = append(all, lists.Each(targetWarnings(t), func(warning string) string { return targetName(t) + ": " + warning })...)
	}
	return all
}

func targetName(t *results.Target) string {
	return fmt.Sprintf("%s target %s (seed %d)", t.Dataset, t.Name, t.Seed)
}

func targetWarnings(t *results.Target) []string {
	if t.Training == nil {
		return t.Warnings
	}
	return slices.Concat(t.Training.Warnings, t.Warnings)
}
