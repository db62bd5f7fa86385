package report

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/internal/testkit"
)

func TestAStarTakesItsOwnRoom(t *testing.T) {
	text := written(t, condensed(compared().intervalTable()).LaTeX)
	contains(t, text, "100.0{*}")
	lacks(t, text, `\makebox`)
}

func TestTablesOfChangesFitAColumn(t *testing.T) {
	if _, err := exec.LookPath("pdflatex"); err != nil {
		t.Skip("needs pdflatex")
	}
	measured := func(stored *results.Results) *study {
		for i, sub := range stored.Substitutes {
			measure(sub, 90, 20+i%7, 10+i*i%37)
			for _, t := range sub.Transfers {
				t.RateInt, t.RateIntBaseline = of100(30+i%9), of100(20+i%5)
			}
		}
		return arrange(stored)
	}
	variants := measured(unmeasured(t, "what-transfers", "variants.0.name=clipping of the norm of each operator"))
	crossed := measured(unmeasured(t, "quick", "substitutes=[alexnet, inception]", "eval_attacks=mi+di+ti"))
	document := `\documentclass{article}\usepackage{booktabs}\begin{document}`
	tables := []table.Table{variants.variantTable(), variants.pairedTable(), variants.rateIntTable(), crossed.pairedTable(), crossed.rateIntTable()}
	for _, one := range tables {
		document += "\\sbox0{%\n" + written(t, condensed(one).LaTeX) + "}\\typeout{width \\the\\wd0}\\usebox0\\newpage\n"
	}
	dir := t.TempDir()
	testkit.OK(t, os.WriteFile(filepath.Join(dir, "t.tex"), []byte(document+`\end{document}`), 0o666))
	command := exec.CommandContext(t.Context(), "pdflatex", "-halt-on-error", "t.tex")
	command.Dir = dir
	output, err := command.CombinedOutput()
	widths := regexp.MustCompile(`width ([\d.]+)pt`).FindAllSubmatch(output, -1)
	if err != nil || len(widths) != len(tables) {
		t.Fatalf("%v\n%s", err, output)
	}
	for i, match := range widths {
		if width, _ := strconv.ParseFloat(string(match[1]), 64); width > 3.25*72.27 {
			t.Errorf("table %d, %s, is %v points wide", i, tables[i].Title, width)
		}
	}
}
