package table

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func sample() Table {
	format := func(value float64) string { return fmt.Sprintf("%.1f", value) }
	row := func(name string, value *float64, interval *[2]float64) Row {
		return Row{Plain("name", "Name", name), Number("=rate", "Φ/γ²", value, format).Within(interval)}
	}
	return Table{Title: "T_1", Notes: []string{"two\nlines"}, Rows: []Row{
		row("<b>_50%&=1+1", new(-0.25), &[2]float64{-1, 0.5}),
		row("[a]|\\b\n\x1b--×10"+Superscript(-12), nil, nil),
	}}
}

func TestFormats(t *testing.T) {
	for name, c := range map[string]struct {
		write func(io.Writer) error
		want  string
	}{
		"csv": {sample().CSV, "name,'=rate,'=rate_low,'=rate_high\n<b>_50%&=1+1,-0.25,-1,0.5\n\"[a]|\\b\n\x1b--×10⁻¹²\",,,\n"},
		"markdown": {sample().Markdown, `**T\_1**

| Name | Φ/γ² |
|---|--:|
| \<b\>\_50%\&=1+1 | -0.2 [-1.0, 0.5] |
| \[a\]\|\\b  --×10⁻¹² | – |

two lines
`},
		"latex": {sample().LaTeX, `% T\_1
% two lines
\begin{tabular}{lr}
\toprule
Name & $\Phi$/$\gamma$$^{2}$ \\
\midrule
\textless{}b\textgreater{}\_50\%\&=1+1 & $-$0.2 {\scriptsize {[}$-$1.0, 0.5]} \\
{[}a]\textbar{}\textbackslash{}b  -{}-{}$\times$10$^{-12}$ & -- \\
\bottomrule
\end{tabular}
`},
	} {
		var got strings.Builder
		if err := c.write(&got); err != nil || got.String() != c.want {
			t.Errorf("%s: got %v and\n%s\nwant\n%s", name, err, got.String(), c.want)
		}
	}
	if got, want := tabbed(sample()), "Name\tΦ/γ²\n<b>_50%&=1+1\t-0.2 [-1.0, 0.5]\n[a]|\\b  --×10⁻¹²\t–\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoTextIsAFormula(t *testing.T) {
	for _, text := range []string{"=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1"} {
		if got := field(text); got != "'"+text {
			t.Errorf("%q is written as %q", text, got)
		}
	}
}

func TestCSVColumnsAreDistinct(t *testing.T) {
	cell := func(key string) Cell { return Number(key, "", new(1.0), nil).Within(&[2]float64{0, 2}) }
	var got strings.Builder
	if err := (Table{Rows: []Row{{cell("a"), cell("a_low")}}}).CSV(&got); err != nil || !strings.HasPrefix(got.String(), "a,a__low,a_high,a_low,a_low_low,a_low_high\n") {
		t.Errorf("got %v and %s", err, &got)
	}
}

func TestAnyNameCompilesWithPDFLaTeX(t *testing.T) {
	var text strings.Builder
	text.WriteString(`\documentclass{article}\usepackage{booktabs}\begin{document}` + "\n")
	err := Table{Rows: []Row{{Plain("name", "Name", "≥ 猫 é 🙂 ǫ Ж "+sample().Rows[0][0].Text())}}}.LaTeX(&text)
	if err != nil || !strings.Contains(text.String(), `$\geq$`) || !strings.Contains(text.String(), "need xelatex") {
		t.Fatalf("got %v and %s", err, &text)
	}
	if _, err := exec.LookPath("pdflatex"); err != nil {
		t.Skip("needs pdflatex")
	}
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "t.tex"), []byte(text.String()+`\end{document}`), 0o666); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "pdflatex", "-halt-on-error", "t.tex")
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func tabbed(t Table) string {
	var text strings.Builder
	t.Print(&text, "")
	return text.String()
}
