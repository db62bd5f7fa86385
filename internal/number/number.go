// Package number reads numbers as people type them, and does small sums on lists of them.
package number

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
)

// Parse reads a decimal such as 0.5 or 1e-3, a fraction such as 8/255, or
// infinity as inf, .inf or ∞. It never returns NaN.
func Parse(text string) (float64, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case ".inf", "+.inf", "∞":
		return math.Inf(1), nil
	}
	if strings.Contains(text, ",") {
		return 0, fault.Newf("%q is not one number: write decimals with a point (0.5), and thousands with no separator", text)
	}
	above, below, fraction := strings.Cut(text, "/")
	value, err := strconv.ParseFloat(strings.TrimSpace(above), 64)
	if err == nil && fraction {
		var divisor float64
		if divisor, err = strconv.ParseFloat(strings.TrimSpace(below), 64); divisor == 0 {
			divisor = math.NaN()
		}
		value /= divisor
	}
	if err != nil || math.IsNaN(value) {
		return 0, fault.Newf("%q is not a number such as 0.5, 1e-3 or 8/255", text)
	}
	return value, nil
}

// Format writes the shortest text that [Parse] reads back as value.
func Format(value float64) string {
	if math.IsInf(value, 1) {
		return "inf"
	}
	return strconv.FormatFloat(value, 'g', -1, 64)
}

// Counted writes "1 epoch" or "2 epochs".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// First returns the first n values, or all of them if n is 0.
func First(values []int, n int) []int {
	return values[:min(cmp.Or(n, len(values)), len(values))]
}

// At returns the values at some places.
func At(values, places []int) []int { return lists.Each(places, func(i int) int { return values[i] }) }

// Widen returns a float32's shortest decimal, so that 0.4914 does not become 0.49140000343.
func Widen(value float32) float64 {
	wide, _ := strconv.ParseFloat(fmt.Sprint(value), 64) // It has just been written.
	return wide
}
