// Package format writes the numbers that commands print, and that may be undefined.
package format

import (
	"fmt"
	"math"
)

// Absent stands for a value that there is none of.
const Absent = "-"

// Power writes a number that is given by its logarithm.
func Power(log10 *float64) string {
	if log10 == nil {
		return Absent
	}
	if exponent := math.Floor(*log10); math.Abs(exponent) > 300 {
		return fmt.Sprintf("%.3ge%+.0f", math.Pow(10, *log10-exponent), exponent)
	}
	return fmt.Sprintf("%.3g", math.Pow(10, *log10))
}

// Digits writes four significant digits.
func Digits(v *float64) string {
	if v == nil {
		return Absent
	}
	return fmt.Sprintf("%.4g", *v)
}

// Percent writes a share as a percentage.
func Percent(share *float64) string {
	if share == nil {
		return "undefined"
	}
	return fmt.Sprintf("%.2f%%", 100**share)
}
