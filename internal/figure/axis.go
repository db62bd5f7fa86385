package figure

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/advgap/advgap/internal/lists"
)

// An Axis spans its panel's values, out to round numbers.
type Axis struct {
	Label   string
	Include []float64 // values that it must reach, such as 0
	Log     bool      // for values above zero
	Whole   bool      // ticks at whole numbers only
	Percent bool      // label shares as percentages
	Levels  bool      // label ticks as multiples of 1/255
	Names   []string  // of the positions 0, 1, 2, ..., in place of numbers
}

// Percentages is an axis of shares that reaches 0, and any further values given.
func Percentages(measure string, include ...float64) Axis {
	return Axis{Label: measure + " (%)", Include: append(include, 0), Percent: true}
}

func (a Axis) position(value float64) float64 {
	if a.Log {
		return math.Log10(value)
	}
	return value
}

// longestName is the most room that a position's name takes, in points.
const longestName = 110

// upright is the height of the names where they must stand upright, as they do not fit side by side. Otherwise it is 0.
func (a Axis) upright(length vg.Length) vg.Length {
	width := widest(fitAll(a.Names, small, longestName), small)
	if (width+3)*vg.Length(len(a.Names)) <= length {
		return 0
	}
	return width + 3
}

// set styles an axis of about the given length, and fits it to the values.
func (a Axis) set(axis *plot.Axis, values []float64, length vg.Length) {
	axis.Label.Text, axis.Label.Padding, axis.Padding = fit(a.Label, normal, length), 2, 0
	axis.Label.TextStyle.Font, axis.Tick.Label.Font = lettering(normal, 0, 0).Font, lettering(small, 0, 0).Font
	axis.Width, axis.Tick.Width, axis.Tick.Length = 0.6, 0.6, 2.5

	var ticks plot.ConstantTicks
	if a.Names != nil {
		for i, name := range fitAll(a.Names, small, longestName) {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: name})
		}
		if a.upright(length) > 0 {
			axis.Tick.Label.Rotation, axis.Tick.Label.XAlign, axis.Tick.Label.YAlign = math.Pi/2, text.XRight, text.YCenter
			for i := range ticks {
				ticks[i].Label += " " // or it touches its tick
			}
		}
		axis.Min, axis.Max, axis.Tick.Marker = -0.5, float64(len(a.Names))-0.5, ticks
		return
	}
	low, high := math.Inf(1), math.Inf(-1)
	for _, value := range slices.Concat(values, a.Include) {
		low, high = min(low, a.position(value)), max(high, a.position(value))
	}
	if low > high {
		low, high = 0, 1
	} else if high-low <= 1e-9*math.Abs(high) {
		high = low + 1
	}
	most := min(6, max(3, float64(length)/24))
	step := roundStep((high - low) / most)
	if a.Log || a.Whole {
		step = max(step, 1)
	} else if a.Levels {
		step = math.Exp2(max(0, math.Ceil(math.Log2(255*(high-low)/most)))) / 255
	}
	const slack = 1e-9 // so that 0.3 counts as three steps of 0.1
	for i := math.Floor(low/step + slack); i <= math.Ceil(high/step-slack); i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: a.label(i*step, step)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = ticks[0].Value, ticks[len(ticks)-1].Value, ticks
}

// thin drops labels from a horizontal axis of numbers, evenly, until the rest stand apart.
func thin(ticks plot.ConstantTicks, length vg.Length) {
	labels := lists.Each(ticks, func(tick plot.Tick) string { return tick.Label })
	every := int(math.Ceil(float64((widest(labels, small) + 2) * vg.Length(len(ticks)-1) / length)))
	for i := range ticks {
		if i%max(every, 1) != 0 {
			ticks[i].Label = ""
		}
	}
}

func (a Axis) label(position, step float64) string {
	switch {
	case a.Levels && position != 0:
		return strconv.Itoa(int(math.Round(255*position))) + "/255"
	case a.Percent:
		return strconv.FormatFloat(100*position, 'g', 4, 64)
	case a.Levels:
		return "0"
	case a.Log && math.Abs(position) > 3:
		return "1e" + strconv.Itoa(int(position))
	case a.Log:
		return strconv.FormatFloat(math.Pow(10, position), 'g', 4, 64)
	case step >= 1e5 || step < 1e-5:
		return strconv.FormatFloat(position, 'g', 4, 64)
	}
	return strconv.FormatFloat(position, 'f', max(0, -int(math.Floor(math.Log10(step)+1e-9))), 64)
}

// roundStep is the least of 1, 2 and 5 times a power of ten that reaches least.
func roundStep(least float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(least)))
	for _, times := range []float64{1, 2, 5} {
		if times*unit >= least {
			return times * unit
		}
	}
	return 10 * unit
}
