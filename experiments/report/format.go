package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/table"
)

// percent writes a share for people.
func percent(share float64) string { return points(share) + "%" }

// points writes a share in percent without the %, as a difference of two is written.
func points(share float64) string { return decimals(100*share, 1) }

// plain is for what is no share, such as a correlation or a loss.
func plain(value float64) string { return decimals(value, 3) }

func decimals(value float64, places int) string {
	text := strconv.FormatFloat(value, 'f', places, 64)
	if strings.Trim(text, "-0.") == "" {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

func short(value float64) string { return strconv.FormatFloat(value, 'g', 3, 64) }

// tenths writes a mean of whole numbers.
func tenths(value float64) string { return strconv.FormatFloat(math.Round(10*value)/10, 'f', -1, 64) }

func pValue(p float64) string {
	if p < 0.001 {
		return "<0.001"
	}
	return plain(p)
}

// power writes the number whose logarithm is given, which no float need hold.
func power(log10 float64) string {
	if log10 >= -2 && log10 < math.Log10(999.5) {
		return short(math.Pow(10, log10))
	}
	exponent := math.Floor(log10 - math.Log10(0.9995)) // 9.996 rounds to 1.00×10¹
	return fmt.Sprintf("%.2f×10%s", math.Pow(10, log10-exponent), table.Superscript(int(exponent)))
}

// cell shows an estimate with its interval.
func cell(key, heading string, e stats.Estimate, format func(float64) string) table.Cell {
	return table.Number(key, heading, e.Value, format).Within(e.Interval)
}

// withInterval writes an estimate for a sentence.
func withInterval(e stats.Estimate, format func(float64) string) string {
	c := cell("", "", e, format)
	return strings.TrimSpace(c.Text() + " " + c.Range())
}

// logCell shows a geometric mean; programs get its logarithm.
func logCell(key, heading string, e stats.Estimate) table.Cell {
	return table.Number("log10_"+key, heading, e.Value, power).Within(e.Interval)
}
