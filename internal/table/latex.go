package table

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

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

func latexNumber(text string) string { return minus.ReplaceAllString(latex(text), "$1$$-$$$2") }

// Superscript writes a whole number in raised digits.
func Superscript(n int) string { return translate(fmt.Sprint(n), "-0123456789", superscripts) }

func translate(text, from, to string) string {
	for i, r := range []rune(from) {
		text = strings.ReplaceAll(text, string(r), string([]rune(to)[i]))
	}
	return text
}
