package table

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/advgap/advgap/internal/lists"
)

// Widths are in digits. A column of a two-column paper, 3.25 inches, takes so many at 10 points, and so many at 8.
const (
	normalColumn   = 46
	smallColumn    = 55
	longestHeading = 9  // that stays on one line in a table that is too wide
	longestName    = 17 // likewise
)

// A tabular is a table laid out for LaTeX. One that is too wide for a paper's column
// gets smaller type, then its intervals and headings on two lines, and then its long names on several lines.
type tabular struct {
	Table
	panels                  []string // the heading over each row, where that changes
	small, stacked, wrapped bool
}

func (t Table) tabular() tabular {
	out := tabular{Table: t, panels: make([]string, len(t.Rows))}
	inPanel := func(c Cell) bool { return slices.Contains(t.Panels, c.Key) }
	if named := slices.ContainsFunc(t.Rows[0], func(c Cell) bool { return !c.Numeric() && !inPanel(c) }); named {
		out.Rows = nil
		last := ""
		for i, row := range t.Rows {
			facts := lists.Each(lists.Where(row, inPanel), Cell.fact)
			if panel := strings.Join(facts, " "); panel != last {
				out.panels[i], last = panel, panel
			}
			out.Rows = append(out.Rows, slices.DeleteFunc(slices.Clone(row), inPanel))
		}
	}
	out.small = out.width() > normalColumn
	out.stacked = out.width() > smallColumn
	out.wrapped = out.width() > smallColumn
	return out
}

func letters(text string) int { return utf8.RuneCountInString(text) }

// heading is a column's heading, in lines.
func (t tabular) heading(c Cell) []string {
	if t.stacked {
		return wrap(c.Heading, longestHeading)
	}
	return []string{OneLine(c.Heading)}
}

// width is about how many digits the table is wide.
func (t tabular) width() (digits int) {
	for i, first := range t.Rows[0] {
		widest := 0
		for _, line := range t.heading(first) {
			widest = max(widest, letters(line))
		}
		for _, row := range t.Rows {
			value, interval := letters(row[i].Text())+strings.Count(row[i].Text(), "%"), letters(row[i].Range())
			if t.stacked {
				widest = max(widest, value, interval*3/4)
			} else {
				widest = max(widest, value+interval)
			}
		}
		if t.wrapped && !first.Numeric() {
			widest = min(widest, longestName)
		}
		if digits += widest + 1; !t.small {
			digits += 2
		}
	}
	return digits
}

// wrap breaks text into lines, since one long line in a tabular would stretch its last column.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(OneLine(text)) {
		if last := len(lines) - 1; last >= 0 && letters(lines[last]+word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// cell leaves room for a star if its column has any, so that the digits stay in line.
func (t tabular) cell(c Cell, starred bool) string {
	if !c.Numeric() {
		if t.wrapped && letters(c.Text()) > longestName {
			return below("t", "l", lists.Each(wrap(c.Text(), longestName), latex)...)
		}
		return latex(c.Text())
	}
	text := latexNumber(c.Text())
	if c.Bold {
		text = `\textbf{` + text + "}"
	}
	if starred && !strings.HasSuffix(c.Text(), "*") {
		text += `\hphantom{*}`
	}
	if c.Interval == nil {
		return text
	}
	interval := `{\scriptsize ` + latexNumber(c.Range()) + "}"
	if t.stacked {
		return below("t", "r", text, interval)
	}
	return text + " " + interval
}

// below puts lines under each other in one cell.
func below(position, alignment string, lines ...string) string {
	if len(lines) == 1 {
		return lines[0]
	}
	return `\begin{tabular}[` + position + "]{@{}" + alignment + "@{}}" + strings.Join(lines, `\\`) + `\end{tabular}`
}

func (t tabular) body() string {
	var text strings.Builder
	columns, width := len(t.Rows[0]), t.width()
	across := func(style, words string) {
		for _, line := range wrap(words, width) {
			fmt.Fprintf(&text, "\\multicolumn{%d}{l}{%s %s} \\\\\n", columns, style, latex(line))
		}
	}
	starred := make([]bool, columns)
	for i := range starred {
		starred[i] = slices.ContainsFunc(t.Rows, func(row Row) bool { return row[i].mark != "" })
	}
	headings := lists.Each(t.Rows[0], func(c Cell) string {
		return below("b", Table{Rows: []Row{{c}}}.alignment("l", "r"), lists.Each(t.heading(c), latex)...)
	})
	fmt.Fprintf(&text, "\\begin{tabular}{%s}\n\\toprule\n%s \\\\\n", t.alignment("l", "r"), strings.Join(headings, " & "))
	for i, row := range t.Rows {
		if i == 0 || slices.Contains(t.Rules, i) || t.panels[i] != "" {
			text.WriteString("\\midrule\n")
		}
		across(`\itshape`, t.panels[i])
		cells := make([]string, columns)
		for j, c := range row {
			cells[j] = t.cell(c, starred[j])
		}
		text.WriteString(strings.Join(cells, " & ") + " \\\\\n")
	}
	text.WriteString("\\bottomrule\n")
	if t.Foot != nil {
		text.WriteString("\\addlinespace[2pt]\n")
	}
	for _, line := range t.Foot {
		across(`\footnotesize`, line)
	}
	if text.WriteString(`\end{tabular}`); t.small {
		return "{\\footnotesize\\setlength{\\tabcolsep}{3pt}%\n" + text.String() + "}"
	}
	return text.String()
}

// LaTeX writes a tabular for the package booktabs, under the title and notes as comments.
func (t Table) LaTeX(w io.Writer) error {
	var text strings.Builder
	for _, comment := range append([]string{t.Title}, t.Notes...) {
		fmt.Fprintf(&text, "%% %s\n", latex(OneLine(comment)))
	}
	body := t.tabular().body()
	if strings.Contains(body, fallback) {
		text.WriteString("% Some names need xelatex or lualatex, and a font that has their letters; pdflatex prints those as (U+NUMBER).\n")
	}
	_, err := io.WriteString(w, text.String()+body+"\n")
	return err
}
