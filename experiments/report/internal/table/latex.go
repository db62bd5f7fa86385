package table

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const superscripts = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"

var (
	raised = regexp.MustCompile("[" + superscripts + "]+")
	minus  = regexp.MustCompile(`(^|[ }])-(\d)`)

	// Brackets and stars are braced, as \\ would take them for its arguments.
	latexSigns = strings.NewReplacer(append([]string{
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		"[", "{[}", "*", "{*}", "`", `\textasciigrave{}`, "--", "-{}-{}", "–", "--", "−", "$-$", "°", `$^\circ$`,
	}, mathSigns()...)...)
)

// mathSigns pairs each sign that plain LaTeX has only in mathematics with its command.
func mathSigns() (pairs []string) {
	const commands = "×times ∞infty ≥geq ≤leq ≠neq ≈approx →rightarrow ←leftarrow ℓell " +
		"αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho σsigma τtau " +
		"υupsilon φphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega"
	for entry := range strings.FieldsSeq(commands) {
		runes := []rune(entry)
		pairs = append(pairs, string(runes[0]), `$\`+string(runes[1:])+"$")
	}
	return pairs
}

// typesets reports whether pdflatex has a character with no package: a Latin letter with a usual accent, or one of a few signs.
func typesets(r rune) bool {
	const accents, others = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "ßæÆœŒøØłŁ†‡‘’“”—…·±µ§©"
	parts := []rune(norm.NFD.String(string(r)))
	return r <= unicode.MaxASCII || strings.ContainsRune(others, r) || r < 0x180 && len(parts) == 2 && strings.ContainsRune(accents, parts[1])
}

// fallback begins a character that only XeLaTeX and LuaLaTeX can typeset.
const fallback = `\ifdefined\Umathcode `

func latex(text string) string {
	text = raised.ReplaceAllStringFunc(latexSigns.Replace(norm.NFC.String(text)), func(power string) string {
		return "$^{" + translate(power, superscripts, "-0123456789") + "}$"
	})
	var out strings.Builder
	for _, r := range text {
		if typesets(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `{%s%c\else(U+%04X)\fi}`, fallback, r, r)
		}
	}
	return out.String()
}

// latexNumber lets a star hang out of its column, so that the digits stay in line.
func latexNumber(text string) string {
	return strings.ReplaceAll(minus.ReplaceAllString(latex(text), "$1$$-$$$2"), "{*}", `\makebox[0pt][l]{*}`)
}

// Superscript writes a whole number in raised digits.
func Superscript(n int) string { return translate(fmt.Sprint(n), "-0123456789", superscripts) }

func translate(text, from, to string) string {
	for i, r := range []rune(from) {
		text = strings.ReplaceAll(text, string(r), string([]rune(to)[i]))
	}
	return text
}

// width is about how many letters the table is wide.
func (t Table) width() (letters int) {
	for i, first := range t.Rows[0] {
		widest := utf8.RuneCountInString(first.Heading)
		for _, row := range t.Rows {
			widest = max(widest, utf8.RuneCountInString(row[i].Text()+row[i].Range()))
		}
		letters += widest + 2
	}
	return letters
}

// wrap breaks text into lines, since one long line in a tabular would stretch its last column.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(OneLine(text)) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// LaTeX writes a tabular for the package booktabs, under the title and notes as comments.
func (t Table) LaTeX(w io.Writer) error {
	var text strings.Builder
	for _, comment := range append([]string{t.Title}, t.Notes...) {
		fmt.Fprintf(&text, "%% %s\n", latex(OneLine(comment)))
	}
	lines := t.lines(" & ", latex, latexNumber, ` {\scriptsize %s}`, `\textbf{%s}`)
	for _, row := range t.Rules {
		lines[1+row] = "\\midrule\n" + lines[1+row]
	}
	var foot string
	for _, line := range wrap(strings.Join(t.Foot, " "), t.width()) {
		foot += fmt.Sprintf("\\multicolumn{%d}{l}{\\footnotesize %s} \\\\\n", len(t.Rows[0]), latex(line))
	}
	if strings.Contains(strings.Join(lines, "")+foot, fallback) {
		text.WriteString("% Some names need xelatex or lualatex, and a font that has their letters; pdflatex prints those as (U+NUMBER).\n")
	}
	fmt.Fprintf(&text, "\\begin{tabular}{%s}\n\\toprule\n%s \\\\\n\\midrule\n%s \\\\\n\\bottomrule\n%s\\end{tabular}\n",
		t.alignment("l", "r"), lines[0], strings.Join(lines[1:], " \\\\\n"), foot)
	_, err := io.WriteString(w, text.String())
	return err
}
