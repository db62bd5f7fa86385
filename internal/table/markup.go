package table

import (
	"fmt"
	"io"
	"regexp"
	"strings"
)

var markdownSigns = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~$#!@]|://")

func markdown(text string) string { return markdownSigns.ReplaceAllString(OneLine(text), `\$0`) }

// Markdown writes the title, the table in GitHub's form, and the notes.
func (t Table) Markdown(w io.Writer) error {
	lines := t.lines(" | ", markdown, OneLine, " %s")
	text := fmt.Sprintf("**%s**\n\n| %s |\n|%s\n| %s |\n", markdown(t.Title), lines[0], t.alignment("---|", "--:|"), strings.Join(lines[1:], " |\n| "))
	for _, note := range t.Notes {
		text += "\n" + markdown(note) + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

func (t Table) alignment(left, right string) (columns string) {
	for _, c := range t.Rows[0] {
		if c.Numeric() {
			columns += right
		} else {
			columns += left
		}
	}
	return columns
}

const superscripts = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"

var (
	raised = regexp.MustCompile("[" + superscripts + "]+")

	// Brackets and stars are braced, as \\ would take them for its arguments.
	latexSigns = strings.NewReplacer(
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		"[", "{[}", "*", "{*}", "`", `\textasciigrave{}`, "--", "-{}-{}", "–", "--", "×", `$\times$`, "∞", `$\infty$`, "°", `$^\circ$`,
		"β", `$\beta$`, "γ", `$\gamma$`, "δ", `$\delta$`, "ε", `$\varepsilon$`, "λ", `$\lambda$`, "τ", `$\tau$`, "Φ", `$\Phi$`)
)

func latex(text string) string {
	return raised.ReplaceAllStringFunc(latexSigns.Replace(text), func(power string) string {
		return "$^{" + translate(power, superscripts, "-0123456789") + "}$"
	})
}

var minus = regexp.MustCompile(`(^|[ }])-(\d)`)

func latexNumber(text string) string { return minus.ReplaceAllString(latex(text), "$1$$-$$$2") }

// Superscript writes a whole number in raised digits.
func Superscript(n int) string { return translate(fmt.Sprint(n), "-0123456789", superscripts) }

func translate(text, from, to string) string {
	for i, r := range []rune(from) {
		text = strings.ReplaceAll(text, string(r), string([]rune(to)[i]))
	}
	return text
}

// LaTeX writes a tabular for the package booktabs, under the title and notes as comments.
func (t Table) LaTeX(w io.Writer) error {
	var text strings.Builder
	for _, comment := range append([]string{t.Title}, t.Notes...) {
		fmt.Fprintf(&text, "%% %s\n", latex(OneLine(comment)))
	}
	lines := t.lines(" & ", latex, latexNumber, ` {\scriptsize %s}`)
	fmt.Fprintf(&text, "\\begin{tabular}{%s}\n\\toprule\n%s \\\\\n\\midrule\n%s \\\\\n\\bottomrule\n\\end{tabular}\n",
		t.alignment("l", "r"), lines[0], strings.Join(lines[1:], " \\\\\n"))
	_, err := io.WriteString(w, text.String())
	return err
}
